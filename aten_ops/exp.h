#pragma once

#include <ATen/core/Tensor.h>

#include "aten_ops/export.h"

namespace aten_ops {

/// The exponential of each square matrix in `self` (..., n, n), which is floating or complex.
/// On CUDA, matrices larger than 64 x 64 (32 x 32 for float64 and complex types) wait for the GPU
/// once, and cannot be captured in a graph.
ATEN_OPS_API at::Tensor matrix_exp(const at::Tensor& self);

}  // namespace aten_ops
