#include "aten_ops/exp.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor matrix_exp(const at::Tensor& self) {
  static const auto op = find_operator<decltype(matrix_exp)>("aten_ops::matrix_exp");
  return op.call(self);
}

}  // namespace aten_ops
