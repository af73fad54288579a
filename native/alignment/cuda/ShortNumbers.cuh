#pragma once

#include "native/alignment/LongNumbers.h"
#include "native/cuda/device/Math.cuh"

namespace aten_ops::native::cuda {

// A Weight in two floats, for GPUs whose float64 is slow. Zero has the exponent -inf, and any
// positive mantissa. Exponents are exact below 2^24.
struct alignas(8) ShortWeight {
  float mantissa;
  float exponent;

  static __device__ ShortWeight zero() { return {1, -kInfinity<float>}; }
  static __device__ ShortWeight one() { return {1, 0}; }

  // For an integer up to 127. It is 0 below the normal range, and for NaN.
  static __device__ float power_of_two(float integer) {
    constexpr float kBias = 127;
    return Math<float>::as_exponent(::fmax(integer, -kBias) + (0x1p23F + kBias));
  }

  __device__ ShortWeight operator*(const ShortWeight& other) const {
    return {__fmul_rn(mantissa, other.mantissa), exponent + other.exponent};
  }

  __device__ ShortWeight operator+(const ShortWeight& other) const {
    const bool is_above = exponent > other.exponent;
    return {::fma(is_above ? other.mantissa : mantissa,
                  power_of_two(-::fabs(exponent - other.exponent)),
                  is_above ? mantissa : other.mantissa),
            ::fmax(exponent, other.exponent)};
  }

  __device__ ShortWeight normalised() const {
    const int excess = (__float_as_int(mantissa) >> 23) - 127;
    return {__int_as_float(__float_as_int(mantissa) - excess * (1 << 23)),
            exponent + static_cast<float>(excess)};
  }

  friend __device__ ShortWeight choose(bool condition, const ShortWeight& a, const ShortWeight& b) {
    return {condition ? a.mantissa : b.mantissa, condition ? a.exponent : b.exponent};
  }
};

// See alignment::LongNumbers, which redoes a sequence that is not certified.
//
// With R = kRange, a certified lattice has fewer than R steps, no path that gains more than R, and
// a total above 2^-R. Then no state that counts has an exponent past 2^23, and the others may
// round.
struct ShortNumbers {
  using T = float;
  using Value = ShortWeight;
  using Share = float;
  using Stored = ShortWeight;
  static constexpr float kRange = 0x1p20F;

  static __device__ Value load(const Stored& stored) { return stored; }
  static __device__ void store(Stored& stored, const Value& value) { stored = value; }
  static __device__ Share& share_in(Stored& stored) { return stored.mantissa; }

  static __device__ Share share(const Value& value, Share exponent) {
    return value.mantissa * Value::power_of_two(value.exponent - exponent);
  }

  template <typename Largest>
  static __device__ Share exponent_for_shares(const Value& total, const Largest& /*largest*/) {
    return total.exponent;
  }

  static __device__ double log(const Value& value) {
    return Weight<0>{{{value.mantissa}}, value.exponent * kOctave}.log();
  }

  static __device__ bool is_certified(const Value& total, int steps, bool is_unusual) {
    return !is_unusual && steps < kRange &&
           (total.exponent > -kRange || total.exponent == -kInfinity<float>);
  }

  template <typename Team, typename MoveAt>
  static __device__ void weigh(Team& team, int count, Stored* slots, int steps, int& is_unusual,
                               const MoveAt& move) {
    team.for_each(count, [&](int64_t i) {
      const alignment::Move<float> each = move(static_cast<int>(i));
      const float score = each.rounded();
      if (!(score * static_cast<float>(steps) < kRange)) {
        is_unusual = 1;
      }
      slots[i] =
          each.score == -kInfinity<float> ? Value::zero() : weight_of(score, each.rounding());
    });
  }

 private:
  // A lower score, such as a mask's, fails the certificate if it counts at all.
  static __device__ Value weight_of(float score, float rounding) {
    const float x = ::fmax(score, -32 * kRange);
    const float k = ::rint(x * kLog2E);
    const float rest = ::fma(k, -kLog2Low<float>, ::fma(k, -kLog2High<float>, x) + rounding);
    return {polynomial_exp<0>(::fmin(::fmax(rest, -1.0F), 1.0F)), k};
  }
};

}  // namespace aten_ops::native::cuda
