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

std::tuple<at::Tensor, at::Tensor, at::Tensor> chain_posterior(
    const at::Tensor& emissions, const at::Tensor& transitions,
    const std::optional<at::Tensor>& start, const std::optional<at::Tensor>& end,
    const std::optional<at::Tensor>& lengths) {
  static const auto op = find_operator<decltype(chain_posterior)>("aten_ops::chain_posterior");
  return op.call(emissions, transitions, start, end, lengths);
}

std::tuple<at::Tensor, at::Tensor> chain_filter(const at::Tensor& emissions,
                                                const at::Tensor& transitions,
                                                const std::optional<at::Tensor>& start,
                                                const std::optional<at::Tensor>& lengths) {
  static const auto op = find_operator<decltype(chain_filter)>("aten_ops::chain_filter");
  return op.call(emissions, transitions, start, lengths);
}

at::Tensor chain_sample(const at::Tensor& emissions, const at::Tensor& transitions,
                        const std::optional<at::Tensor>& start,
                        const std::optional<at::Tensor>& end,
                        const std::optional<at::Tensor>& lengths, int64_t num_samples,
                        std::optional<at::Generator> generator) {
  static const auto op = find_operator<decltype(chain_sample)>("aten_ops::chain_sample");
  return op.call(emissions, transitions, start, end, lengths, num_samples, std::move(generator));
}

at::Tensor banded::chain_log_partition(const at::Tensor& emissions, const at::Tensor& bands,
                                       at::IntArrayRef offsets,
                                       const std::optional<at::Tensor>& start,
                                       const std::optional<at::Tensor>& end,
                                       const std::optional<at::Tensor>& lengths) {
  static const auto op =
      find_operator<decltype(chain_log_partition)>("aten_ops::chain_log_partition", "banded");
  return op.call(emissions, bands, offsets, start, end, lengths);
}

at::Tensor banded::chain_marginals(const at::Tensor& emissions, const at::Tensor& bands,
                                   at::IntArrayRef offsets, const std::optional<at::Tensor>& start,
                                   const std::optional<at::Tensor>& end,
                                   const std::optional<at::Tensor>& lengths) {
  static const auto op =
      find_operator<decltype(chain_marginals)>("aten_ops::chain_marginals", "banded");
  return op.call(emissions, bands, offsets, start, end, lengths);
}

std::tuple<at::Tensor, at::Tensor> banded::chain_viterbi(const at::Tensor& emissions,
                                                         const at::Tensor& bands,
                                                         at::IntArrayRef offsets,
                                                         const std::optional<at::Tensor>& start,
                                                         const std::optional<at::Tensor>& end,
                                                         const std::optional<at::Tensor>& lengths) {
  static const auto op =
      find_operator<decltype(chain_viterbi)>("aten_ops::chain_viterbi", "banded");
  return op.call(emissions, bands, offsets, start, end, lengths);
}

}  // namespace aten_ops
