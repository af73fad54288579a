#pragma once

#include <ATen/core/Tensor.h>

#include "native/ProductOperands.h"

// Each _meta function checks the arguments and allocates the results.
namespace aten_ops::native {

TensorPair max_matmul_meta(const at::Tensor& a, const at::Tensor& b);
TensorPair max_matmul(const at::Tensor& a, const at::Tensor& b);

// Adds each element of `grad`, float32 or float64, to the entries of a and b that its index names.
// Both sizes have at least two dimensions.
TensorPair max_matmul_backward_meta(const at::Tensor& grad, const at::Tensor& indices,
                                    c10::SymIntArrayRef a_sizes, c10::SymIntArrayRef b_sizes,
                                    std::array<bool, 2> wanted);
TensorPair max_matmul_backward(const at::Tensor& grad, const at::Tensor& indices,
                               c10::SymIntArrayRef a_sizes, c10::SymIntArrayRef b_sizes,
                               std::array<bool, 2> wanted);

}  // namespace aten_ops::native
