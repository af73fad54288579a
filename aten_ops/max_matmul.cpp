#include "aten_ops/max_matmul.h"

#include "dispatch/Operator.h"

namespace aten_ops {

std::tuple<at::Tensor, at::Tensor> max_matmul(const at::Tensor& a, const at::Tensor& b) {
  static const auto op = find_operator<decltype(max_matmul)>("aten_ops::max_matmul");
  return op.call(a, b);
}

}  // namespace aten_ops
