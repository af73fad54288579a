#pragma once

#include "test/support/Bounds.h"

// Each operator's definition as plain loops in long double, with the bound that it promises.
namespace aten_ops::test::reference {

// `self` is (N, C), and `weight` may be undefined.
Expected multi_margin_loss(const at::Tensor& self, const at::Tensor& target, int64_t p,
                           double margin, const at::Tensor& weight, std::string_view reduction);
// The gradients of self and weight.
std::array<Expected, 2> multi_margin_loss_backward(const at::Tensor& grad, const at::Tensor& self,
                                                   const at::Tensor& target, int64_t p,
                                                   double margin, const at::Tensor& weight,
                                                   std::string_view reduction);

}  // namespace aten_ops::test::reference
