#pragma once

#include <cstdint>

#include "native/core/Limits.h"

namespace aten_ops::native::cuda {

__device__ inline int at_most(int64_t value, int limit) {
  return value < limit ? static_cast<int>(value) : limit;
}

// One multiply and one ex2. The relative error is about (2 + |x|) * 2^-23, so it is small wherever
// the result matters to a sum. Results below 2^-126 flush to zero.
__device__ __forceinline__ float fast_exp(float x) {
  constexpr float kLog2E = 1.44269504088896340736F;
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * kLog2E));
  return result;
}

__device__ __forceinline__ double fast_exp(double x) {
  return ::exp(x);
}

// One lg2 and one multiply. The error is within 2^-22 absolute up to x = 2, and relative beyond.
__device__ __forceinline__ float fast_log(float x) {
  constexpr float kLog2 = 0.69314718055994530942F;
  float result = 0;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result * kLog2;
}

__device__ __forceinline__ double fast_log(double x) {
  return ::log(x);
}

// Within one ulp, without the range checks of a division.
__device__ __forceinline__ float fast_reciprocal(float x) {
  float result = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

__device__ __forceinline__ double fast_reciprocal(double x) {
  return 1 / x;
}

// Ignores NaN.
struct Max {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return ::fmax(a, b);
  }
};

// The greater of the two, or NaN if `value` is.
__device__ __forceinline__ float at_least(float value, float lowest) {
  float result = 0;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(value), "f"(lowest));
  return result;
}

__device__ __forceinline__ double at_least(double value, double lowest) {
  return value <= lowest ? lowest : value;
}

struct Plus {
  template <typename T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

// Kahan's summation: the error does not grow with the number of terms.
template <typename T>
struct CompensatedSum {
  T total = 0;
  T excess = 0;

  __device__ void add(T term) {
    const T corrected = term - excess;
    const T next = total + corrected;
    // inf - inf would turn an infinite total into NaN.
    excess = ::fabs(next) < kInfinity<T> ? (next - total) - corrected : T(0);
    total = next;
  }

  __device__ void scale(T factor) {
    total *= factor;
    excess *= factor;
  }
};

}  // namespace aten_ops::native::cuda
