#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// Checks the arguments and allocates the result.
at::Tensor linear_combination_meta(const at::Tensor& input, const at::Tensor& coefficients);

at::Tensor linear_combination(const at::Tensor& input, const at::Tensor& coefficients);

}  // namespace aten_ops::native
