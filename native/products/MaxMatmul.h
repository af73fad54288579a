#pragma once

#include <ATen/core/Tensor.h>

#include "native/products/ProductOperands.h"

// Each _meta function checks the arguments and allocates the results.
namespace aten_ops::native {

TensorPair max_matmul_meta(const at::Tensor& a, const at::Tensor& b);
TensorPair max_matmul(const at::Tensor& a, const at::Tensor& b);

// Among the sizes `a` and `b` below, this stands for that of `grad`, counting from the end. So the
// same arguments serve a shard of the gradient.
inline constexpr int64_t kAsInGrad = -1;

// Adds each element of `grad`, float32 or float64, to the entries of a and b that its index names.
// Both sizes have at least two dimensions.
TensorPair max_matmul_backward_meta(const at::Tensor& grad, const at::Tensor& indices,
                                    c10::SymIntArrayRef a, c10::SymIntArrayRef b,
                                    std::array<bool, 2> wanted);
TensorPair max_matmul_backward(const at::Tensor& grad, const at::Tensor& indices,
                               c10::SymIntArrayRef a, c10::SymIntArrayRef b,
                               std::array<bool, 2> wanted);

}  // namespace aten_ops::native
