#include "aten_ops/combination.h"

#include "dispatch/Operator.h"

namespace aten_ops {

at::Tensor linear_combination(const at::Tensor& input, const at::Tensor& coefficients) {
  static const auto op =
      find_operator<decltype(linear_combination)>("aten_ops::linear_combination");
  return op.call(input, coefficients);
}

}  // namespace aten_ops
