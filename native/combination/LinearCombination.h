#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// Checks the arguments and allocates the result.
at::Tensor linear_combination_meta(const at::Tensor& input, const at::Tensor& coefficients);

at::Tensor linear_combination(const at::Tensor& input, const at::Tensor& coefficients);

// The same into a contiguous `result`, unchecked and always on our own kernel. Nothing is empty.
void combine_slices(const at::Tensor& result, const at::Tensor& coefficients,
                    const at::Tensor& input);

// out[i, j] = sum of a[i, ...] * conj(b[j, ...]): the gradient of the coefficients.
at::Tensor inner_products_meta(const at::Tensor& a, const at::Tensor& b);
at::Tensor inner_products(const at::Tensor& a, const at::Tensor& b);

}  // namespace aten_ops::native
