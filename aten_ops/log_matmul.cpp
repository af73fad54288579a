#include "aten_ops/log_matmul.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor log_matmul(const at::Tensor& a, const at::Tensor& b) {
  static const auto op = find_operator<decltype(log_matmul)>("aten_ops::log_matmul");
  return op.call(a, b);
}

}  // namespace aten_ops
