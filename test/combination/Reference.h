#pragma once

#include "test/support/Bounds.h"

// Each operator's definition as plain loops in long double, with the bound that it promises.
namespace aten_ops::test::reference {

// For finite real or complex values.
Expected linear_combination(const at::Tensor& input, const at::Tensor& coefficients);
std::array<Expected, 2> linear_combination_backward(const at::Tensor& grad, const at::Tensor& input,
                                                    const at::Tensor& coefficients);

}  // namespace aten_ops::test::reference
