#include "native/chain/ChainPaths.h"

#include <ATen/ops/empty.h>

#include "native/chain/Recursion.h"
#include "native/chain/Results.h"

namespace aten_ops::native {
namespace {

using namespace chain;

void find_best_paths(const Arguments& arguments, const at::Tensor& scores,
                     const at::Tensor& paths) {
  Operands operands(arguments);
  const Chains& chains = operands.chains();
  const Messages<Best> messages = new_messages<MaxPlus>(operands, 1);
  const int64_t chunk = Recursion<MaxPlus>(operands, messages, arguments.op).plan().trace_chunk;
  const int64_t chunks = ceil_div(chains.steps, chunk);
  const int64_t pieces = chains.sequences * chunks;
  const Backtrace trace{chains,
                        messages,
                        chunk,
                        chunks,
                        operands.allocate<int64_t>(pieces * chains.states),
                        operands.allocate<int64_t>(pieces)};
  const Result result(scores);
  run(operands, JumpChunks{trace});
  run(operands, ChooseExits{trace, result.output()});
  run(operands, WritePaths{trace, paths.mutable_data_ptr<int64_t>()});
  result.finish();
}

// `dense` is contiguous.
Paths checked_paths(const char* op, const Chains& chains, const at::Tensor& dense,
                    bool may_be_absent) {
  const Paths paths{chains, dense.const_data_ptr<int64_t>(), may_be_absent};
  for (int64_t b = 0; dense.is_cpu() && b < chains.sequences; ++b) {
    for (int64_t t = 0; t < paths.length(b); ++t) {
      const int64_t state = paths[b * chains.steps + t];
      TORCH_CHECK_INDEX(0 <= state && state < chains.states, op,
                        ": expected each state of paths to be in [0, ", chains.states,
                        "), but got ", state, " at step ", t, " of sequence ", b);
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
  run(operands, CountTransitions{operands.chains().states, rows, transitions, counts,
                                 counts + parts.numel() / 2});
  gradient.view(-1).copy_(parts.sum(0));
}

}  // namespace

template <bool Computes>
std::tuple<at::Tensor, at::Tensor> ChainPaths<Computes>::viterbi(const Tensor& emissions,
                                                                 const Tensor& transitions,
                                                                 const Optional& start,
                                                                 const Optional& end,
                                                                 const Optional& lengths) {
  const Arguments arguments("aten_ops::chain_viterbi", emissions, transitions, start, end, lengths);
  const Tensor scores = arguments.empty(1);
  const Tensor paths = at::empty_symint(arguments.shape(2), emissions.options().dtype(at::kLong));
  if constexpr (Computes) {
    find_best_paths(arguments, scores, paths);
  }
  return {scores, paths};
}

template <bool Computes>
at::Tensor ChainPaths<Computes>::score(const Tensor& emissions, const Tensor& transitions,
                                       const Optional& start, const Optional& end,
                                       const Optional& lengths, const Tensor& paths) {
  const Arguments arguments("aten_ops::_chain_score", emissions, transitions, start, end, lengths);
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
  const Arguments arguments("aten_ops::_chain_score_backward", emissions, transitions, start, end,
                            lengths);
  arguments.check_like("grad", grad, arguments.shape(1), emissions.scalar_type());
  arguments.check_like("paths", paths, arguments.shape(2), at::kLong);
  const Scores gradients = arguments.empty_gradients(wanted);
  if constexpr (Computes) {
    Operands operands(arguments);
    const Chains& chains = operands.chains();
    if (chains.states == 0) {
      return std::tuple_cat(gradients);
    }
    const Tensor dense = paths.contiguous();
    const Paths checked = checked_paths(arguments.op, chains, dense, /*may_be_absent=*/true);
    const bool counts = needs_counting(gradients, chains);
    Transition* taken = counts ? operands.allocate<Transition>(chains.rows()) : nullptr;
    const StateResults results(gradients, chains);
    run(operands, PathGradients{checked, operands.per_sequence(grad), results.outputs(), taken});
    results.finish();
    if (counts) {
      count_transitions(operands, taken, gradients[kTransitions]);
    }
  }
  return std::tuple_cat(gradients);
}

template struct ChainPaths<false>;
template struct ChainPaths<true>;

}  // namespace aten_ops::native
