#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// Checks the arguments and allocates the result.
at::Tensor log_matmul_meta(const at::Tensor& a, const at::Tensor& b);

at::Tensor log_matmul(const at::Tensor& a, const at::Tensor& b);

}  // namespace aten_ops::native
