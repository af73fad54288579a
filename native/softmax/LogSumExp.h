#pragma once

#include <ATen/core/Tensor.h>

// Each _meta function checks the arguments and allocates the result.
namespace aten_ops::native {

at::Tensor logsumexp_meta(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim);
at::Tensor logsumexp(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim);

// `grad` has the shape of the result with keepdim.
at::Tensor logsumexp_backward_meta(const at::Tensor& grad, const at::Tensor& self,
                                   at::OptionalIntArrayRef dim);
at::Tensor logsumexp_backward(const at::Tensor& grad, const at::Tensor& self,
                              at::OptionalIntArrayRef dim);

// The dimensions of `self` that `dim` names, ascending. A 0-d tensor has none.
c10::DimVector reduced_dims(const char* op, const at::Tensor& self, at::OptionalIntArrayRef dim);

c10::SymDimVector reduced_shape(const at::Tensor& self, c10::IntArrayRef dims, bool keepdim);

}  // namespace aten_ops::native
