#include "aten_ops/losses.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor multi_margin_loss(const at::Tensor& self, const at::Tensor& target, int64_t p,
                             double margin, const std::optional<at::Tensor>& weight,
                             std::string_view reduction) {
  static const auto op = find_operator<decltype(multi_margin_loss)>("aten_ops::multi_margin_loss");
  return op.call(self, target, p, margin, weight, reduction);
}

at::Tensor cross_entropy(const at::Tensor& self, const at::Tensor& target,
                         const std::optional<at::Tensor>& weight, int64_t ignore_index,
                         std::string_view reduction, double label_smoothing, double z_loss,
                         std::optional<double> softcap) {
  static const auto op = find_operator<decltype(cross_entropy)>("aten_ops::cross_entropy");
  return op.call(self, target, weight, ignore_index, reduction, label_smoothing, z_loss, softcap);
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> token_log_probs(const at::Tensor& self,
                                                               const at::Tensor& index,
                                                               int64_t ignore_index,
                                                               double temperature,
                                                               std::optional<double> softcap) {
  static const auto op = find_operator<decltype(token_log_probs)>("aten_ops::token_log_probs");
  return op.call(self, index, ignore_index, temperature, softcap);
}

at::Tensor linear_cross_entropy(const at::Tensor& input, const at::Tensor& linear_weight,
                                const at::Tensor& target,
                                const std::optional<at::Tensor>& linear_bias,
                                const std::optional<at::Tensor>& weight, int64_t ignore_index,
                                std::string_view reduction, double label_smoothing, double z_loss,
                                double temperature, std::optional<double> softcap,
                                std::optional<int64_t> workspace) {
  static const auto op =
      find_operator<decltype(linear_cross_entropy)>("aten_ops::linear_cross_entropy");
  return op.call(input, linear_weight, target, linear_bias, weight, ignore_index, reduction,
                 label_smoothing, z_loss, temperature, softcap, workspace);
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> linear_token_log_probs(
    const at::Tensor& input, const at::Tensor& linear_weight, const at::Tensor& index,
    const std::optional<at::Tensor>& linear_bias, int64_t ignore_index, double temperature,
    std::optional<double> softcap, std::optional<int64_t> workspace) {
  static const auto op =
      find_operator<decltype(linear_token_log_probs)>("aten_ops::linear_token_log_probs");
  return op.call(input, linear_weight, index, linear_bias, ignore_index, temperature, softcap,
                 workspace);
}

}  // namespace aten_ops
