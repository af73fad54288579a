#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "native/core/CertifiedSum.h"
#include "native/core/Limits.h"
#include "native/core/MatrixProducts.h"
#include "native/core/Rounding.h"

// When the shifted product, S = exp(a - rowmax) @ exp(b - colmax), can be trusted. The exponentials
// are its factors. docs/log_matmul.md derives the bounds.
//
// For backward, the forward pass records one value for each output:
//   > 0        a certified output: S
//   0          an output of -inf, which passes no gradient
//   < 0, NaN   a direct output: -sum_k exp(a[i, k] + b[k, j] - out[i, j])
// Backward then forms each weight as the forward pass did, so the weights sum to 1 even where
// a + b rounds coarsely.
namespace aten_ops::native {

// The floor of a row or column is the logarithm of its least factor with a finite score. If two
// floors add up to more than this, no term underflows, and a sum of 0 is a true -inf.
template <typename T>
inline constexpr T kSafeFloor = sizeof(T) == 4 ? -80 : -700;

template <typename T>
C10_HOST_DEVICE bool is_direct(T record) {
  return !(record >= 0);
}

// Term k of a direct output has the gradient coefficient * exp(a + b - shift).
template <typename T>
struct alignas(2 * sizeof(T)) DirectWeight {
  T shift = kInfinity<T>;
  T coefficient = 0;
};

// Backward divides the incoming gradient by sums as small as least_certified_sum. Multiplying it by
// `before` leaves the most room below that cannot overflow, and `after` undoes that.
template <typename T>
struct GradientScale {
  T before;
  T after;

  // Counts from the least exponent that both factors can express, so 0 is a maximum's identity.
  static C10_HOST_DEVICE int exponent_of(T largest_magnitude) {
    int exponent = 0;
    std::frexp(largest_magnitude, &exponent);
    return largest_magnitude > 0 ? std::max(exponent - kLeastExponent, 0) : 0;
  }

  static C10_HOST_DEVICE GradientScale for_exponent(int exponent) {
    const int down = exponent + kLeastExponent - kHeadroom;
    return {std::ldexp(T(1), -down), std::ldexp(T(1), down)};
  }

 private:
  static constexpr int kHeadroom = std::numeric_limits<T>::digits;
  static constexpr int kLeastExponent = std::numeric_limits<T>::min_exponent + kHeadroom;
};

}  // namespace aten_ops::native
