#pragma once

#include <numbers>

#include "native/core/Math.h"
#include "native/core/ShiftedLog.h"

namespace aten_ops::native {

// The coefficients, from the highest, of a polynomial fit of (exp(r) - 1 - r) / r^2 on
// |r| <= log(2) / 2.
template <typename T>
constexpr auto exp_coefficients() {
  if constexpr (sizeof(T) == 4) {
    return std::array{0.00831250779F, 0.041890273F, 0.166671151F, 0.499992307F};
  } else {
    return std::array{2.5100472505694996e-08, 2.7620201591031547e-07, 2.7557268276905696e-06,
                      2.4801521057868204e-05, 0.00019841269863171557, 0.0013888888917367081,
                      0.008333333333330039,   0.041666666666623824,   0.16666666666666669,
                      0.5000000000000001};
  }
}

template <size_t Last, typename V, typename T = typename Math<V>::Scalar>
C10_DEVICE C10_ALWAYS_INLINE V exp_polynomial(const V& r, T scale) {
  constexpr T kCoefficient = exp_coefficients<T>()[Last];
  if constexpr (Last == 0) {
    return V(kCoefficient * scale);
  } else {
    return Math<V>::fma(exp_polynomial<Last - 1>(r, scale), r, V(kCoefficient * scale));
  }
}

// exp(x) within two epsilons and without a branch, as a polynomial times a power of two. That power
// is 2^Bias too large, and the polynomial as much too small. So results reach that much lower
// before they flush to zero, and overflow that much earlier. NaN stays NaN.
template <int Bias, typename V>
C10_DEVICE C10_ALWAYS_INLINE V polynomial_exp(const V& x) {
  using M = Math<V>;
  using T = typename M::Scalar;
  constexpr int kOffset = std::numeric_limits<T>::max_exponent - 1 + Bias;
  constexpr T kLog2 = std::numbers::ln2_v<T>;
  constexpr T kScale = T(1) / (int64_t{1} << Bias);
  // Adding this rounds to an integer n, and leaves the exponent of 2^(n + Bias) in the low bits. At
  // the two ends of the clamp, that exponent encodes 0 and infinity.
  const V rounder(T(1.5) * (int64_t{1} << (std::numeric_limits<T>::digits - 1)) + kOffset);
  const V clamped = M::clamp(x, -kOffset * kLog2, (kOffset + 1 - 2 * Bias) * kLog2);
  const V biased = M::fma(clamped, V(std::numbers::log2e_v<T>), rounder);
  const V n = biased - rounder;
  const V r = M::fma(n, V(-kLog2Low<T>), M::fma(n, V(-kLog2High<T>), clamped));
  const V p = exp_polynomial<exp_coefficients<T>().size() - 1>(r, kScale);
  return M::fma(M::fma(p, r, V(kScale)), r, V(kScale)) * M::as_exponent(biased);
}

}  // namespace aten_ops::native
