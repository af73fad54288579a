#pragma once

#include "test/support/Bounds.h"

// Each operator's definition as plain loops in long double, with the bound that it promises.
namespace aten_ops::test::reference {

// As complex128, for matrices of moderate size.
at::Tensor matrix_exp(const at::Tensor& self, int squarings = 4);
// With a bound for each entry. For real matrices with no negative entry off the diagonal, and a
// norm up to 100.
Expected metzler_exp(const at::Tensor& self);
at::Tensor matrix_exp_frechet(const at::Tensor& self, const at::Tensor& direction);

}  // namespace aten_ops::test::reference
