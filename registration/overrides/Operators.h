#pragma once

#include <ATen/core/Tensor.h>

// The stock operators that we can stand in for. Each has the stock operator's name and arguments,
// and returns nothing for a call that it leaves to the stock kernel. That includes those that stock
// refuses, so a program that runs with the overrides also runs without, and errors are stock's own.
namespace aten_ops::overrides {

using Outcome = std::optional<at::Tensor>;

template <bool IsLog>
Outcome softmax(const at::Tensor& self, int64_t dim, bool half_to_float);

template <bool IsLog>
Outcome softmax_backward_data(const at::Tensor& grad, const at::Tensor& output, int64_t dim,
                              at::ScalarType input_dtype);

Outcome logsumexp(const at::Tensor& self, at::IntArrayRef dim, bool keepdim);

Outcome multi_margin_loss(const at::Tensor& self, const at::Tensor& target, const at::Scalar& p,
                          const at::Scalar& margin, const std::optional<at::Tensor>& weight,
                          int64_t reduction);

Outcome multi_margin_loss_backward(const at::Tensor& grad, const at::Tensor& self,
                                   const at::Tensor& target, const at::Scalar& p,
                                   const at::Scalar& margin,
                                   const std::optional<at::Tensor>& weight, int64_t reduction);

Outcome compute_linear_combination(const at::Tensor& input, const at::Tensor& coefficients);

Outcome linalg_matrix_exp(const at::Tensor& self);

}  // namespace aten_ops::overrides
