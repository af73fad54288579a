#pragma once

#include <ATen/core/Tensor.h>

#include "native/products/ProductOperands.h"

// Each _meta function checks the arguments and allocates the results.
namespace aten_ops::native {

at::Tensor log_matmul_meta(const at::Tensor& a, const at::Tensor& b);
at::Tensor log_matmul(const at::Tensor& a, const at::Tensor& b);

// With one exponential for every term: what the certified product is measured against.
at::Tensor log_matmul_direct(const at::Tensor& a, const at::Tensor& b);

// The result, and the record that Certificate.h describes. Like backward, it takes float32 or
// float64 operands with at least two dimensions.
TensorPair log_matmul_forward_meta(const at::Tensor& a, const at::Tensor& b);
TensorPair log_matmul_forward(const at::Tensor& a, const at::Tensor& b);

TensorPair log_matmul_backward_meta(const at::Tensor& grad, const at::Tensor& a,
                                    const at::Tensor& b, const at::Tensor& out,
                                    const at::Tensor& record, std::array<bool, 2> wanted);
TensorPair log_matmul_backward(const at::Tensor& grad, const at::Tensor& a, const at::Tensor& b,
                               const at::Tensor& out, const at::Tensor& record,
                               std::array<bool, 2> wanted);

// That of out, from those of a and b.
using LogMatmulTangent = at::Tensor(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out,
                                    const at::Tensor& record, const at::Tensor& tangent_a,
                                    const at::Tensor& tangent_b);
LogMatmulTangent log_matmul_tangent_meta, log_matmul_tangent;

}  // namespace aten_ops::native
