#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <gtest/gtest.h>

namespace aten_ops::test {

// A reference result, and each element's error bound in float32. Both are on the CPU, in float64
// or, for the values, complex128. Then the bound holds for each of the two parts.
struct Expected {
  at::Tensor values;
  at::Tensor bounds;
};

// Whether `actual` is contiguous and within the bounds, element by element. The bounds shrink by
// 2^-29 for float64, and grow by one rounding for 16-bit types. NaN and infinities must match.
testing::AssertionResult matches(const at::Tensor& actual, const Expected& expected);

// Whether `actual` is contiguous, and each of its matrices is within `epsilons` in the relative
// 1-norm, plus one rounding for 16-bit types.
testing::AssertionResult is_near(const at::Tensor& actual, const at::Tensor& expected,
                                 double epsilons = 30);

// Whether `actual` holds exactly `values`, rounded to its dtype, in row-major order.
testing::AssertionResult holds(const at::Tensor& actual, at::ArrayRef<double> values);

}  // namespace aten_ops::test
