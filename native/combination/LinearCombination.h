#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// Checks the arguments and allocates the result.
at::Tensor linear_combination_meta(const at::Tensor& input, const at::Tensor& coefficients);

at::Tensor linear_combination(const at::Tensor& input, const at::Tensor& coefficients);

// out[i, j] = sum of a[i, ...] * conj(b[j, ...]): the gradient of the coefficients.
at::Tensor inner_products_meta(const at::Tensor& a, const at::Tensor& b);
at::Tensor inner_products(const at::Tensor& a, const at::Tensor& b);

}  // namespace aten_ops::native
