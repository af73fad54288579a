#pragma once

#include <algorithm>
#include <bit>

#include "native/core/Math.h"
#include "native/core/PolynomialExp.h"
#include "native/core/ShiftedLog.h"
#include "native/cpu/Vec.h"

// Exponentials and logarithms of vectors. They are inlined, where those of at::vec are calls.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

template <typename T>
using IntOf = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

template <int Bias, typename T>
C10_ALWAYS_INLINE Vec<T> vector_exp(const Vec<T>& x) {
#if defined(CPU_CAPABILITY_AVX2) || defined(CPU_CAPABILITY_AVX512)
  return polynomial_exp<Bias>(x);
#else
  return x.exp();
#endif
}

// Subnormal results may flush to zero, as many processors are slow to make them.
template <typename T>
C10_ALWAYS_INLINE Vec<T> fast_exp(const Vec<T>& x) {
  return vector_exp<0>(x);
}

template <typename T>
C10_ALWAYS_INLINE Vec<T> gradual_exp(const Vec<T>& x) {
  return vector_exp<std::numeric_limits<T>::digits>(x);
}

// native::shifted_log for a vector of positive, normal sums. A sum of 0 gives some finite value,
// but the bits of a NaN would overflow an integer.
template <typename T>
C10_ALWAYS_INLINE Vec<T> shifted_log(const Vec<T>& shift, const Vec<T>& sum) {
  using at::vec::cast;
  using at::vec::fmadd;
  using Int = IntOf<T>;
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
  // The series of 2 atanh(s), to within a rounding. It is much cheaper than Vectorized::log.
  constexpr int kSeriesTerms = sizeof(T) == 4 ? 4 : 10;
  const V s = (mantissa - V(1)) / (mantissa + V(1));
  const V square = s * s;
  V series(T(2) / (2 * kSeriesTerms - 1));
#pragma GCC unroll 10
  for (int power_of_s = 2 * kSeriesTerms - 3; power_of_s > 0; power_of_s -= 2) {
    series = fmadd(series, square, V(T(2) / power_of_s));
  }
  return fmadd(power, V(kLog2High<T>), shift) + fmadd(power, V(kLog2Low<T>), s * series);
}

// For x >= 0, or -1.
template <typename T>
C10_ALWAYS_INLINE Vec<T> fast_log1p(const Vec<T>& x) {
  using V = Vec<T>;
  const V sum = x + V(1);
  const V is_ordinary = (sum > V(0)) & (sum < V(kInfinity<T>));
  // What the sum has rounded away is the first term of the logarithm's series there.
  const V log = shifted_log((x - (sum - V(1))) / sum, sum & is_ordinary);
  return select(is_ordinary, log, x * V(kInfinity<T>));
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY

template <typename T>
struct aten_ops::native::Math<at::vec::Vectorized<T>> {
  using V = at::vec::Vectorized<T>;
  using Scalar = T;
  using Index = V;

  static V select(const V& condition, const V& a, const V& b) {
    return cpu::select(condition, a, b);
  }
  template <typename Value>
  static V keep_if(const V& condition, const Value& value) {
    return value() & condition;
  }
  static bool any(const V& condition) { return cpu::any_of(condition); }
  static V abs(const V& x) { return x.abs(); }
  // One instruction each, where at::vec::maximum takes three to propagate NaN from either side.
  static V max(const V& a, const V& b) { return at::vec::clamp_min(a, b); }
  static V min(const V& a, const V& b) { return at::vec::clamp_max(a, b); }
  static V at_least(const V& x, const V& lowest) { return at::vec::clamp_min(x, lowest); }
  static V clamp(const V& x, T low, T high) { return at::vec::clamp(x, V(low), V(high)); }
  static V fma(const V& a, const V& b, const V& c) { return at::vec::fmadd(a, b, c); }
  static V as_exponent(const V& x) {
    using Int = cpu::IntOf<T>;
    return at::vec::cast<T>(at::vec::cast<Int>(x)
                            << cpu::Vec<Int>(std::numeric_limits<T>::digits - 1));
  }
  static V exp(const V& x) { return cpu::gradual_exp(x); }
  static V fast_exp(const V& x) { return cpu::fast_exp(x); }
  static V gradual_exp(const V& x) { return cpu::gradual_exp(x); }
  static V fast_log1p(const V& x) { return cpu::fast_log1p(x); }
  static V fast_divide(const V& a, const V& b) { return a / b; }
  static V look_up(const T* table, const V& index) {
    return at::vec::gather<sizeof(T)>(table, at::vec::convert_to_int_of_same_size(index));
  }

  template <typename Function>
  static V lanewise(const Function& function, const V& a, const V& b) {
    std::array<T, V::size()> results = cpu::lanes_of(a);
    std::ranges::transform(results, cpu::lanes_of(b), results.begin(), function);
    return V::loadu(results.data());
  }

  template <typename Loop>
  static auto with_flag(bool flag, const Loop& loop) {
    return flag ? loop(std::true_type()) : loop(std::false_type());
  }
};
