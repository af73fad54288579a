#pragma once

#include "test/support/Bounds.h"

// Each operator's definition as plain loops in long double, with the bound that it promises.
namespace aten_ops::test::reference {

// `a` and `b` have at least two dimensions.
Expected log_matmul(const at::Tensor& a, const at::Tensor& b);
std::pair<Expected, at::Tensor> max_matmul(const at::Tensor& a, const at::Tensor& b);
// The gradients of a and b.
std::array<Expected, 2> log_matmul_backward(const at::Tensor& grad, const at::Tensor& a,
                                            const at::Tensor& b);
std::array<Expected, 2> max_matmul_backward(const at::Tensor& grad, const at::Tensor& a,
                                            const at::Tensor& b);

}  // namespace aten_ops::test::reference
