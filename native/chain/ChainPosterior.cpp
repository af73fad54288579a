#include "native/chain/ChainPosterior.h"

#include <ATen/OpMathType.h>

#include "native/chain/Gradients.h"
#include "native/chain/Recursion.h"
#include "native/core/Checks.h"

namespace aten_ops::native {
namespace {

using namespace chain;

bool solve_few_states(const Operands& operands, const std::array<at::Tensor, 3>& results) {
  const Chains& chains = operands.chains();
  return operands.device().is_cpu() && operands.matrices().count() == 1 && chains.rows() > 0 &&
         0 < chains.states && chains.states <= kMaxFewStates &&
         at::native::aten_ops_chain_few_states_stub(
             at::kCPU, FewStates{chains, operands.state_scores<0>(), operands.input(kTransitions),
                                 Result(results[0]).output(), Result(results[1]).output(),
                                 Result(results[2]).output()});
}

// See Adjoints.h.
void write_adjoint_gradients(const Arguments& arguments, const std::array<at::Tensor, 3>& incoming,
                             const Scores& gradients) {
  using T = Weight<0>;
  Operands operands(arguments);
  const Chains& chains = operands.chains();
  // Signed weights cannot be packed. All five lie in one row.
  const int64_t size = Store<T>::kWords * chains.states;
  auto* const memory = operands.allocate<double>(chains.rows() * 5 * size);
  const auto pair = [&](int forward, int backward) {
    const auto store = [&](int index) {
      return Store<T>{memory + index * size, chains.states, false};
    };
    return Messages<T>{store(0), store(forward), store(backward), 2, 5 * size};
  };
  const Adjoints adjoints{chains,
                          pair(1, 2),
                          pair(3, 4),
                          operands.beside_emissions(incoming[0]),
                          operands.beside_emissions(incoming[1]),
                          operands.beside_emissions(incoming[2])};
  ChainPlan plan = Recursion<SumProduct<0>>(operands, adjoints.messages, "chain_adjoints").plan();
  if (chains.states == 0) {
    return;
  }
  auto* const scales = operands.allocate<RowScale<T>>(chains.rows());
  run(operands, WriteSources{adjoints, scales});
  run_direct<true>(operands, adjoints.adjoints, plan);
  const StateResults results(gradients, chains);
  run(operands, WriteAdjointGradients{adjoints, results.outputs()});
  results.finish();
  if (needs_counting(gradients, chains)) {
    plan = operands.plan("chain_counts", 2, operands.matrices());
    write_direct_counts(operands, plan, {pair(1, 4), pair(3, 2)}, scales, kInfinity<double>,
                        gradients[kTransitions]);
  }
}

}  // namespace

template <bool Computes>
std::tuple<at::Tensor, at::Tensor, at::Tensor> ChainPosterior<Computes>::posterior(
    const Tensor& emissions, const Tensor& transitions, const Optional& start, const Optional& end,
    const Optional& lengths) {
  const Arguments arguments("aten_ops::chain_posterior", emissions, transitions, start, end,
                            lengths);
  check_opmath(arguments.op, "emissions", emissions.scalar_type());
  const Scores counts = arguments.empty_gradients({false, true, false, false});
  const std::array results{arguments.empty(1), arguments.empty(3), counts[kTransitions]};
  if constexpr (Computes) {
    Operands operands(arguments);
    if (!solve_few_states(operands, results)) {
      const auto messages = new_messages<SumProduct<0>>(operands, 2);
      Recursion<SumProduct<0>>(operands, messages, arguments.op).write_totals(results[0]);
      write_gradients(operands, messages, {}, counts, Result(results[1]).output());
    }
  }
  return std::tuple_cat(results);
}

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> ChainPosterior<Computes>::filter(const Tensor& emissions,
                                                                    const Tensor& transitions,
                                                                    const Optional& start,
                                                                    const Optional& end,
                                                                    const Optional& lengths) {
  const Arguments arguments("aten_ops::chain_filter", emissions, transitions, start, end, lengths);
  check_opmath(arguments.op, "emissions", emissions.scalar_type());
  const Tensor log_filtered = arguments.empty(3);
  const Tensor log_normalizers = arguments.empty(2);
  if constexpr (Computes) {
    Operands operands(arguments);
    const auto messages = new_messages<SumProduct<0>>(operands, 1);
    const Recursion<SumProduct<0>> recursion(operands, messages, arguments.op);
    run(operands, Filter{operands.chains(), messages, recursion.shifts(),
                         Result(log_filtered).output(), Result(log_normalizers).output()});
  }
  return {log_filtered, log_normalizers};
}

template <bool Computes>
ScoresTuple ChainPosterior<Computes>::pull_back(
    const Tensor& emissions, const Tensor& transitions, const Optional& start, const Optional& end,
    const Optional& lengths, const Optional& of_log_marginals, const Optional& of_log_filtered,
    const Optional& of_log_normalizers, at::OptionalIntArrayRef offsets,
    std::array<bool, 4> wanted) {
  const Arguments arguments("aten_ops::_chain_pull_back", emissions, transitions, start, end,
                            lengths, offsets);
  const std::array incoming{of_log_marginals.value_or(Tensor()), of_log_filtered.value_or(Tensor()),
                            of_log_normalizers.value_or(Tensor())};
  TORCH_CHECK(!incoming[0].defined() || !(incoming[1].defined() || incoming[2].defined()),
              arguments.op, ": expected the gradients of one operator, but got those of two");
  for (size_t i = 0; i < incoming.size(); ++i) {
    if (incoming[i].defined()) {
      arguments.check_like("a gradient", incoming[i], arguments.shape(i < 2 ? 3 : 2),
                           at::toOpMathType(emissions.scalar_type()));
    }
  }
  const Scores gradients = arguments.empty_gradients(wanted);
  if constexpr (Computes) {
    write_adjoint_gradients(arguments, incoming, gradients);
  }
  return std::tuple_cat(gradients);
}

template struct ChainPosterior<false>;
template struct ChainPosterior<true>;

}  // namespace aten_ops::native
