#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// Sets the contiguous `result` to the exponentials of `self` or, if `direction` is defined, to
// their derivatives along it. On CUDA this waits once for the norms.
void large_exp(const at::Tensor& result, const at::Tensor& self, const at::Tensor& direction);

}  // namespace aten_ops::native
