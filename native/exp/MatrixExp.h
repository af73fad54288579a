#pragma once

#include <ATen/core/Tensor.h>

// Each _meta function checks the arguments and allocates the result.
namespace aten_ops::native {

at::Tensor matrix_exp_meta(const at::Tensor& self);
at::Tensor matrix_exp(const at::Tensor& self);

// The derivative of exp(self + t direction) at t = 0.
at::Tensor matrix_exp_frechet_meta(const at::Tensor& self, const at::Tensor& direction);
at::Tensor matrix_exp_frechet(const at::Tensor& self, const at::Tensor& direction);

}  // namespace aten_ops::native
