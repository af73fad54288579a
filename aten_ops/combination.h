#pragma once

#include <ATen/core/Tensor.h>

#include "aten_ops/export.h"

namespace aten_ops {

/// out[i, ...] = sum_j coefficients[i, j] * input[j, ...], for input (n, ...) and coefficients
/// (m, n).
ATEN_OPS_API at::Tensor linear_combination(const at::Tensor& input, const at::Tensor& coefficients);

}  // namespace aten_ops
