#include "aten_ops/softmax.h"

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

}  // namespace aten_ops
