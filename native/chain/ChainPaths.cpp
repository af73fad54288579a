#include "native/chain/ChainPaths.h"

#include <ATen/ops/empty.h>

#include "native/chain/Recursion.h"

namespace aten_ops::native {
namespace {

using namespace chain;

template <typename Choice, typename Arcs>
void trace_paths(Operands& operands, Trace<Choice, Arcs> trace) {
  if (trace.chunks() > 1) {
    trace.sources = operands.allocate<int64_t>(trace.lines());
  }
  run(operands, trace);
  if (trace.chunks() > 1) {
    trace.mends = true;
    run(operands, trace);
  }
}

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> best_paths_of(const Arguments& arguments) {
  const at::Tensor scores = arguments.empty(1);
  const at::Tensor paths = arguments.empty(2, at::kLong);
  if constexpr (Computes) {
    Operands operands(arguments);
    const Messages<Best> messages = new_messages<MaxPlus>(operands, 1);
    const Recursion<MaxPlus> recursion(operands, messages, arguments.op);
    recursion.write_totals(scores);
    with_arcs<Best>(operands, [&]<typename Arcs>(const Arcs& arcs) {
      trace_paths<BestChoice, Arcs>(operands, {operands.chains(),
                                               messages,
                                               arcs,
                                               {},
                                               1,
                                               recursion.plan().trace_chunk,
                                               false,
                                               paths.mutable_data_ptr<int64_t>()});
    });
  }
  return {scores, paths};
}

// `dense` is contiguous.
Paths checked_paths(const char* op, const Chains& chains, const at::Tensor& dense,
                    bool may_be_absent) {
  const Paths paths{chains, dense.const_data_ptr<int64_t>(), may_be_absent};
  for (int64_t b = 0; dense.is_cpu() && b < chains.sequences; ++b) {
    for (int64_t t = 0; t < paths.length(b); ++t) {
      const int64_t state = paths[b * chains.steps + t];
      TORCH_CHECK_INDEX(0 <= state && state < chains.states, op,
                        ": expected each of tags to be in [0, ", chains.states, "), but got ",
                        state, " in sequence ", b);
    }
  }
  return paths;
}

void count_transitions(Operands& operands, const Transition* transitions,
                       const at::Tensor& gradient) {
  const CountedRows rows =
      counted_rows(operands, operands.plan("chain_moves", 1, operands.matrices()));
  const at::Tensor parts = operands.doubles({2 * rows.parts, gradient.numel()}).zero_();
  auto* const counts = parts.mutable_data_ptr<double>();
  run(operands, CountTransitions{operands.height(), operands.chains().states, rows, transitions,
                                 counts, counts + parts.numel() / 2});
  gradient.view(-1).copy_(parts.sum(0));
}

template <bool Computes>
ScoresTuple score_backward_of(const Arguments& arguments, const at::Tensor& grad,
                              const at::Tensor& paths, std::array<bool, 4> wanted) {
  arguments.check_like("grad", grad, arguments.shape(1), arguments.emissions().scalar_type());
  arguments.check_like("paths", paths, arguments.shape(2), at::kLong);
  const Scores gradients = arguments.empty_gradients(wanted);
  if constexpr (Computes) {
    Operands operands(arguments);
    const Chains& chains = operands.chains();
    if (chains.states == 0) {
      return std::tuple_cat(gradients);
    }
    const at::Tensor dense = paths.contiguous();
    const Paths checked = checked_paths(arguments.op, chains, dense, /*may_be_absent=*/true);
    const bool counts = needs_counting(gradients, chains);
    Transition* taken = counts ? operands.allocate<Transition>(chains.rows()) : nullptr;
    const StateResults results(gradients, chains);
    run(operands, PathGradients{checked, operands.beside_emissions(grad), results.outputs(), taken,
                                operands.offsets()});
    results.finish();
    if (counts) {
      count_transitions(operands, taken, gradients[kTransitions]);
    }
  }
  return std::tuple_cat(gradients);
}

}  // namespace

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> ChainPaths<Computes>::viterbi(const Tensor& emissions,
                                                                 const Tensor& transitions,
                                                                 const Optional& start,
                                                                 const Optional& end,
                                                                 const Optional& lengths) {
  return best_paths_of<Computes>(
      {"aten_ops::chain_viterbi", emissions, transitions, start, end, lengths});
}

template <bool Computes>
at::Tensor ChainPaths<Computes>::score(const Tensor& emissions, const Tensor& transitions,
                                       const Optional& start, const Optional& end,
                                       const Optional& lengths, const Tensor& paths) {
  // Its errors name the module that calls it.
  const Arguments arguments("CRF", emissions, transitions, start, end, lengths);
  arguments.check_like("paths", paths, arguments.shape(2), at::kLong);
  Tensor scores = arguments.empty(1);
  if constexpr (Computes) {
    const Operands operands(arguments);
    const Tensor dense = paths.contiguous();
    const Result result(scores);
    run(operands,
        PathScores{checked_paths(arguments.op, operands.chains(), dense, /*may_be_absent=*/false),
                   operands.state_scores<0>(), operands.field<0>(kTransitions), result.output()});
    result.finish();
  }
  return scores;
}

template <bool Computes>
ScoresTuple ChainPaths<Computes>::score_backward(const Tensor& emissions, const Tensor& transitions,
                                                 const Optional& start, const Optional& end,
                                                 const Optional& lengths, const Tensor& grad,
                                                 const Tensor& paths, std::array<bool, 4> wanted) {
  return score_backward_of<Computes>(
      {"aten_ops::_chain_score_backward", emissions, transitions, start, end, lengths}, grad, paths,
      wanted);
}

template <bool Computes>
at::Tensor ChainPaths<Computes>::sample(const Tensor& emissions, const Tensor& transitions,
                                        const Optional& start, const Optional& end,
                                        const Optional& lengths, const Tensor& seeds) {
  const Arguments arguments("aten_ops::chain_sample", emissions, transitions, start, end, lengths);
  c10::SymDimVector shape(arguments.shape(1));
  shape.push_back(seeds.dim() > 0 ? seeds.sym_size(-1) : 1);
  arguments.check_like("seeds", seeds, shape, at::kLong);
  shape.push_back(emissions.sym_size(-2));
  Tensor paths = at::empty_symint(shape, seeds.options());
  if constexpr (Computes) {
    Operands operands(arguments);
    const auto messages = new_messages<SumProduct<0>>(operands, 1);
    const Recursion<SumProduct<0>> recursion(operands, messages, arguments.op);
    const Tensor dense = seeds.contiguous();
    trace_paths<RandomChoice, DenseArcs<Weight<0>>>(
        operands, {operands.chains(),
                   messages,
                   {operands.input(kTransitions), operands.chains().states},
                   {dense.const_data_ptr<int64_t>()},
                   seeds.size(-1),
                   recursion.plan().trace_chunk,
                   false,
                   paths.mutable_data_ptr<int64_t>()});
  }
  return paths;
}

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> ChainPaths<Computes>::banded_viterbi(
    const Tensor& emissions, const Tensor& bands, const Optional& start, const Optional& end,
    const Optional& lengths, at::IntArrayRef offsets) {
  return best_paths_of<Computes>(
      {"aten_ops::chain_viterbi", emissions, bands, start, end, lengths, offsets});
}

template <bool Computes>
ScoresTuple ChainPaths<Computes>::banded_score_backward(
    const Tensor& emissions, const Tensor& bands, const Optional& start, const Optional& end,
    const Optional& lengths, const Tensor& grad, const Tensor& paths, at::IntArrayRef offsets,
    std::array<bool, 4> wanted) {
  return score_backward_of<Computes>(
      {"aten_ops::_banded_score_backward", emissions, bands, start, end, lengths, offsets}, grad,
      paths, wanted);
}

template struct ChainPaths<false>;
template struct ChainPaths<true>;

}  // namespace aten_ops::native
