#pragma once

#include <bit>

#include "native/core/ShiftedLog.h"
#include "native/cpu/Vec.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// native::shifted_log for a vector of positive, normal sums. A sum of 0 gives some finite value,
// but the bits of a NaN would overflow an integer.
template <typename T>
C10_ALWAYS_INLINE Vec<T> shifted_log(const Vec<T>& shift, const Vec<T>& sum) {
  using at::vec::cast;
  using at::vec::fmadd;
  using Int = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  using V = Vec<T>;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  constexpr T kUnitUlp = Int{1} << kFractionBits;  // whose last bit counts ones
  constexpr Int kOne = std::bit_cast<Int>(T(1));
  constexpr Int kBias = kOne >> kFractionBits;
  constexpr Int kLeastMantissa = std::bit_cast<Int>(T(0.70710678));

  // sum = mantissa * 2^power, with the mantissa within a factor of sqrt(2) of 1.
  const Vec<Int> bits = cast<Int>(sum) + Vec<Int>(kOne - kLeastMantissa);
  const V mantissa =
      cast<T>((bits & Vec<Int>((Int{1} << kFractionBits) - 1)) + Vec<Int>(kLeastMantissa));
  const V power =
      cast<T>((bits >> Vec<Int>(kFractionBits)) | Vec<Int>(std::bit_cast<Int>(kUnitUlp))) -
      V(kUnitUlp + kBias);
  V log;
  if constexpr (sizeof(T) == 4) {
    // The series of 2 atanh(s), which is within 3e-8 here, and much cheaper than Vectorized::log.
    const V s = (mantissa - V(1)) / (mantissa + V(1));
    const V square = s * s;
    log = s *
          fmadd(fmadd(fmadd(V(2.0F / 7), square, V(2.0F / 5)), square, V(2.0F / 3)), square, V(2));
  } else {
    log = mantissa.log();
  }
  return fmadd(power, V(kLog2High<T>), shift) + fmadd(power, V(kLog2Low<T>), log);
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
