#pragma once

#include <c10/macros/Macros.h>

#include <cmath>

namespace aten_ops::native {

// log(2) in two parts. The first is so short that its products with exponents are exact.
template <typename T>
inline constexpr T kLog2High = 0.693359375;
template <typename T>
inline constexpr T kLog2Low = -2.1219444005469058277e-4;

// shift + log(sum). The two cancel in a normalised row, where the rounding of a large logarithm
// would exceed the result's bound. So the exponent of `sum` meets the shift first, exactly.
template <typename T>
C10_HOST_DEVICE T shifted_log(T shift, T sum) {
  int exponent = 0;
  const T mantissa = 2 * std::frexp(sum, &exponent);
  const auto power = static_cast<T>(exponent - 1);
  return (shift + power * kLog2High<T>)+(std::log(mantissa) + power * kLog2Low<T>);
}

// The same, with all the digits of `excess`, which is sum - 1.
template <typename T>
C10_HOST_DEVICE T shifted_log1p(T shift, T sum, T excess) {
  return sum < 2 ? shift + std::log1p(excess) : shifted_log(shift, sum);
}

}  // namespace aten_ops::native
