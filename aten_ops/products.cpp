#include "aten_ops/products.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor log_matmul(const at::Tensor& a, const at::Tensor& b) {
  static const auto op = find_operator<decltype(log_matmul)>("aten_ops::log_matmul");
  return op.call(a, b);
}

std::tuple<at::Tensor, at::Tensor> max_matmul(const at::Tensor& a, const at::Tensor& b) {
  static const auto op = find_operator<decltype(max_matmul)>("aten_ops::max_matmul");
  return op.call(a, b);
}

}  // namespace aten_ops
