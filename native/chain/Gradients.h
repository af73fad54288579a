#pragma once

#include "native/chain/Results.h"
#include "native/chain/Run.h"

namespace aten_ops::native::chain {

// Sets `gradient` to the sum of the counts of each of `all`.
inline void write_direct_counts(const Operands& operands, const ChainPlan& plan,
                                c10::ArrayRef<Messages<Weight<0>>> all,
                                const RowScale<Weight<0>>* scales, double largest_exponent,
                                const at::Tensor& gradient) {
  const CountedRows rows = counted_rows(operands, plan);
  const Result result(gradient, rows.parts * std::ssize(all));
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    const ArcCounts counts{
        operands.chains().states,     rows,   operands.offsets(), all[i],
        operands.input(kTransitions), scales, largest_exponent,   result.output(i * rows.parts)};
    operands.is_banded() ? run(operands, BandCounts{counts}) : run(operands, DirectCounts{counts});
  }
  result.finish();
}

template <typename T>
void write_counts(Operands& operands, const Messages<T>& messages, RowScale<T>* scales,
                  const at::Tensor& gradient) {
  constexpr int kParts = T::Factor::kParts;
  const int64_t states = operands.chains().states;
  const ChainPlan plan = operands.plan("chain_counts", 2, operands.matrices());
  if constexpr (T::kOrder == 0) {
    if (!plan.counts_by_product) {
      write_direct_counts(operands, plan, messages, scales, kLargestCountExponent, gradient);
      return;
    }
  }
  const CountedRows rows = counted_rows(operands, plan);
  const Result result(gradient, rows.parts);
  Counts<T> counts{states, rows,    messages, operands.field<T::kOrder>(kTransitions),
                   scales, nullptr, 0,        result.output()};
  at::Tensor products;
  if (plan.counts_by_product) {
    const at::Tensor left = operands.doubles({kParts, rows.pieces(), rows.chunk, states});
    const at::Tensor right = operands.doubles(left.sizes());
    run(operands, CountFactors<T>{states, rows, messages, scales, left.mutable_data_ptr<double>(),
                                  right.mutable_data_ptr<double>(), left.numel() / kParts});
    products = operands.doubles({kParts, rows.pieces(), states, states});
    multiply_jets(products, left.transpose(2, 3), right);
    counts.products = products.const_data_ptr<double>();
    counts.plane = products.numel() / kParts;
  }
  run(operands, counts);
  result.finish();
}

// Sets those of `gradients` that are defined: the gradients of the sum over the sequences of `grad`
// times what Total gives. `grad` is 1 if it is undefined.
template <typename T>
void write_gradients(Operands& operands, const Messages<T>& messages, const at::Tensor& grad,
                     const Scores& gradients, const Output& log_marginals = {}) {
  const Chains& chains = operands.chains();
  const bool counts = needs_counting(gradients, chains);
  auto* scales = counts ? operands.allocate<RowScale<T>>(chains.rows()) : nullptr;
  const StateResults results(gradients, chains);
  run(operands, Marginals<T>{chains, messages, operands.beside_emissions(grad), results.outputs(),
                             scales, log_marginals});
  results.finish();
  if (counts) {
    write_counts(operands, messages, scales, gradients[kTransitions]);
  }
}

}  // namespace aten_ops::native::chain
