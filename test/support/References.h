#pragma once

#include "test/support/Bounds.h"

// Each operator's definition as plain loops in long double, with the bound that it promises.
namespace aten_ops::test::reference {

Expected softmax(const at::Tensor& self, int64_t dim);
Expected log_softmax(const at::Tensor& self, int64_t dim);
Expected logsumexp(const at::Tensor& self, int64_t dim);

Expected softmax_backward(const at::Tensor& grad, const at::Tensor& output, int64_t dim);
Expected log_softmax_backward(const at::Tensor& grad, const at::Tensor& output, int64_t dim);
// `grad` keeps `dim`.
Expected logsumexp_backward(const at::Tensor& grad, const at::Tensor& self, int64_t dim);

// `self` is (N, C), and `weight` may be undefined.
Expected multi_margin_loss(const at::Tensor& self, const at::Tensor& target, int64_t p,
                           double margin, const at::Tensor& weight, std::string_view reduction);
// The gradients of self and weight.
std::array<Expected, 2> multi_margin_loss_backward(const at::Tensor& grad, const at::Tensor& self,
                                                   const at::Tensor& target, int64_t p,
                                                   double margin, const at::Tensor& weight,
                                                   std::string_view reduction);

// For finite real or complex values.
Expected linear_combination(const at::Tensor& input, const at::Tensor& coefficients);
std::array<Expected, 2> linear_combination_backward(const at::Tensor& grad, const at::Tensor& input,
                                                    const at::Tensor& coefficients);

// `a` and `b` have at least two dimensions.
Expected log_matmul(const at::Tensor& a, const at::Tensor& b);
std::pair<Expected, at::Tensor> max_matmul(const at::Tensor& a, const at::Tensor& b);
// The gradients of a and b.
std::array<Expected, 2> log_matmul_backward(const at::Tensor& grad, const at::Tensor& a,
                                            const at::Tensor& b);
std::array<Expected, 2> max_matmul_backward(const at::Tensor& grad, const at::Tensor& a,
                                            const at::Tensor& b);

// As complex128, for matrices of moderate size.
at::Tensor matrix_exp(const at::Tensor& self);
at::Tensor matrix_exp_frechet(const at::Tensor& self, const at::Tensor& direction);

}  // namespace aten_ops::test::reference
