#include "aten_ops/chain.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor chain_log_partition(const at::Tensor& emissions, const at::Tensor& transitions,
                               const std::optional<at::Tensor>& start,
                               const std::optional<at::Tensor>& end,
                               const std::optional<at::Tensor>& lengths) {
  static const auto op =
      find_operator<decltype(chain_log_partition)>("aten_ops::chain_log_partition");
  return op.call(emissions, transitions, start, end, lengths);
}

at::Tensor chain_marginals(const at::Tensor& emissions, const at::Tensor& transitions,
                           const std::optional<at::Tensor>& start,
                           const std::optional<at::Tensor>& end,
                           const std::optional<at::Tensor>& lengths) {
  static const auto op = find_operator<decltype(chain_marginals)>("aten_ops::chain_marginals");
  return op.call(emissions, transitions, start, end, lengths);
}

std::tuple<at::Tensor, at::Tensor> chain_viterbi(const at::Tensor& emissions,
                                                 const at::Tensor& transitions,
                                                 const std::optional<at::Tensor>& start,
                                                 const std::optional<at::Tensor>& end,
                                                 const std::optional<at::Tensor>& lengths) {
  static const auto op = find_operator<decltype(chain_viterbi)>("aten_ops::chain_viterbi");
  return op.call(emissions, transitions, start, end, lengths);
}

}  // namespace aten_ops
