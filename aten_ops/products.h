#pragma once

#include <ATen/core/Tensor.h>

#include <tuple>

#include "aten_ops/export.h"

namespace aten_ops {

/// The matrix product in log space: out[i, j] = log sum_k exp(a[i, k] + b[k, j]).
/// Shapes follow torch::matmul, with 1-D operands and broadcast batch dimensions.
ATEN_OPS_API at::Tensor log_matmul(const at::Tensor& a, const at::Tensor& b);

/// The max-plus matrix product: max_k (a[i, k] + b[k, j]), and the lowest k that reaches it.
/// Shapes follow torch::matmul, with 1-D operands and broadcast batch dimensions.
ATEN_OPS_API std::tuple<at::Tensor, at::Tensor> max_matmul(const at::Tensor& a,
                                                           const at::Tensor& b);

}  // namespace aten_ops
