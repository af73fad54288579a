// The typed calls share one file, as each file that sees the dispatcher takes long to compile.
#include "aten_ops/aten_ops.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor softmax(const at::Tensor& self, std::optional<int64_t> dim,
                   std::optional<at::ScalarType> dtype) {
  static const auto op = find_operator<decltype(softmax)>("aten_ops::softmax");
  return op.call(self, dim, dtype);
}

at::Tensor log_softmax(const at::Tensor& self, std::optional<int64_t> dim,
                       std::optional<at::ScalarType> dtype) {
  static const auto op = find_operator<decltype(log_softmax)>("aten_ops::log_softmax");
  return op.call(self, dim, dtype);
}

at::Tensor logsumexp(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim) {
  static const auto op = find_operator<decltype(logsumexp)>("aten_ops::logsumexp");
  return op.call(self, dim, keepdim);
}

at::Tensor multi_margin_loss(const at::Tensor& self, const at::Tensor& target, int64_t p,
                             double margin, const std::optional<at::Tensor>& weight,
                             std::string_view reduction) {
  static const auto op = find_operator<decltype(multi_margin_loss)>("aten_ops::multi_margin_loss");
  return op.call(self, target, p, margin, weight, reduction);
}

at::Tensor linear_combination(const at::Tensor& input, const at::Tensor& coefficients) {
  static const auto op =
      find_operator<decltype(linear_combination)>("aten_ops::linear_combination");
  return op.call(input, coefficients);
}

at::Tensor log_matmul(const at::Tensor& a, const at::Tensor& b) {
  static const auto op = find_operator<decltype(log_matmul)>("aten_ops::log_matmul");
  return op.call(a, b);
}

std::tuple<at::Tensor, at::Tensor> max_matmul(const at::Tensor& a, const at::Tensor& b) {
  static const auto op = find_operator<decltype(max_matmul)>("aten_ops::max_matmul");
  return op.call(a, b);
}

at::Tensor matrix_exp(const at::Tensor& self) {
  static const auto op = find_operator<decltype(matrix_exp)>("aten_ops::matrix_exp");
  return op.call(self);
}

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

void enable_overrides() {
  static const auto op = find_operator<void()>("aten_ops::_enable_overrides");
  op.call();
}

void disable_overrides() {
  static const auto op = find_operator<void()>("aten_ops::_disable_overrides");
  op.call();
}

bool overrides_enabled() {
  static const auto op = find_operator<bool()>("aten_ops::_overrides_enabled");
  return op.call();
}

std::map<std::string, int64_t> override_counts() {
  static const auto op =
      find_operator<c10::Dict<std::string, int64_t>()>("aten_ops::_override_counts");
  std::map<std::string, int64_t> counts;
  for (const auto& entry : op.call()) {
    counts.emplace(entry.key(), entry.value());
  }
  return counts;
}

}  // namespace aten_ops
