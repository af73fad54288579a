#pragma once

#include <concepts>
#include <cstdint>

#include "native/core/Math.h"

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

// The greater of the two, or NaN if `value` is.
__device__ __forceinline__ float at_least(float value, float lowest) {
  float result = 0;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(value), "f"(lowest));
  return result;
}

__device__ __forceinline__ double at_least(double value, double lowest) {
  return value <= lowest ? lowest : value;
}

}  // namespace aten_ops::native::cuda

template <std::floating_point T>
struct aten_ops::native::Math<T> {
  using Scalar = T;
  using Index = int;

  static __device__ T select(bool condition, T a, T b) { return condition ? a : b; }
  template <typename Value>
  static __device__ T keep_if(bool condition, const Value& value) {
    return !condition ? T(0) : value();
  }
  static __device__ T abs(T x) { return ::fabs(x); }
  // These two ignore NaN.
  static __device__ T max(T a, T b) { return ::fmax(a, b); }
  static __device__ T min(T a, T b) { return ::fmin(a, b); }
  static __device__ T at_least(T x, T lowest) { return cuda::at_least(x, lowest); }
  static __device__ T exp(T x) { return ::exp(x); }
  static __device__ T fast_exp(T x) { return cuda::fast_exp(x); }
  static __device__ T fast_log(T x) { return cuda::fast_log(x); }
  static __device__ T fast_divide(T a, T b) { return a * cuda::fast_reciprocal(b); }

  template <typename Loop>
  static __device__ auto with_flag(bool flag, const Loop& loop) {
    return loop(flag);
  }
};
