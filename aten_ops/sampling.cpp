#include "aten_ops/sampling.h"

#include "dispatch/Operator.h"

namespace aten_ops {

std::tuple<at::Tensor, at::Tensor> sample(const at::Tensor& logits, double temperature,
                                          int64_t top_k, double top_p, double min_p,
                                          const std::optional<at::Tensor>& seeds,
                                          std::optional<at::Generator> generator) {
  static const auto op = find_operator<decltype(sample)>("aten_ops::sample");
  return op.call(logits, temperature, top_k, top_p, min_p, seeds, std::move(generator));
}

at::Tensor filter_logits(const at::Tensor& logits, double temperature, int64_t top_k, double top_p,
                         double min_p) {
  static const auto op = find_operator<decltype(filter_logits)>("aten_ops::filter_logits");
  return op.call(logits, temperature, top_k, top_p, min_p);
}

std::tuple<at::Tensor, at::Tensor> per_row::sample(const at::Tensor& logits,
                                                   const std::optional<at::Tensor>& temperature,
                                                   const std::optional<at::Tensor>& top_k,
                                                   const std::optional<at::Tensor>& top_p,
                                                   const std::optional<at::Tensor>& min_p,
                                                   const std::optional<at::Tensor>& seeds,
                                                   std::optional<at::Generator> generator) {
  static const auto op = find_operator<decltype(sample)>("aten_ops::sample", "per_row");
  return op.call(logits, temperature, top_k, top_p, min_p, seeds, std::move(generator));
}

at::Tensor per_row::filter_logits(const at::Tensor& logits,
                                  const std::optional<at::Tensor>& temperature,
                                  const std::optional<at::Tensor>& top_k,
                                  const std::optional<at::Tensor>& top_p,
                                  const std::optional<at::Tensor>& min_p) {
  static const auto op =
      find_operator<decltype(filter_logits)>("aten_ops::filter_logits", "per_row");
  return op.call(logits, temperature, top_k, top_p, min_p);
}

}  // namespace aten_ops
