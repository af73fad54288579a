#pragma once

#include <concepts>
#include <cstdint>

#include "native/core/Math.h"
#include "native/core/PolynomialExp.h"

namespace aten_ops::native::cuda {

__device__ inline int at_most(int64_t value, int limit) {
  return value < limit ? static_cast<int>(value) : limit;
}

inline constexpr float kLog2E = 1.44269504088896340736F;

__device__ __forceinline__ float exp2_approx(float x) {
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

// One multiply and one ex2. The relative error is about (2 + |x|) * 2^-23, so it is small wherever
// the result matters to a sum. Results below 2^-126 flush to zero.
__device__ __forceinline__ float fast_exp(float x) {
  return exp2_approx(x * kLog2E);
}

__device__ __forceinline__ double fast_exp(double x) {
  return ::exp(x);
}

// The root of a subnormal result is normal, so this takes one more multiply, where ex2 without
// flushing takes three more instructions.
__device__ __forceinline__ float gradual_exp(float x) {
  const float root = exp2_approx(x * (kLog2E / 2));
  return root * root;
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

// Near 0, where fast_log has few digits, a Chebyshev fit on [0, 1/2].
__device__ __forceinline__ float fast_log1p(float x) {
  float p = ::fma(0.0462698275F, x, -0.124662381F);
  p = ::fma(p, x, 0.190373006F);
  p = ::fma(p, x, -0.248942029F);
  p = ::fma(p, x, 0.333289377F);
  p = ::fma(p, x, -0.499999697F);
  return ::fabs(x) < 0.5F ? ::fma(p * x, x, x) : fast_log(1 + x);
}

__device__ __forceinline__ double fast_log1p(double x) {
  return ::log1p(x);
}

// A sum that the compiler cannot fuse with a product, so that it rounds alike in every kernel.
struct UnfusedPlus {
  __device__ float operator()(float a, float b) const { return __fadd_rn(a, b); }
  __device__ double operator()(double a, double b) const { return __dadd_rn(a, b); }

  template <typename T, size_t Count>
  __device__ auto operator()(const std::array<T, Count>& a, const std::array<T, Count>& b) const {
    return componentwise(*this, a, b);
  }
};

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
  static __device__ bool any(bool condition) { return __any_sync(__activemask(), condition) != 0; }
  static __device__ T abs(T x) { return ::fabs(x); }
  // These two ignore NaN.
  static __device__ T max(T a, T b) { return ::fmax(a, b); }
  static __device__ T min(T a, T b) { return ::fmin(a, b); }
  static __device__ T at_least(T x, T lowest) { return cuda::at_least(x, lowest); }
  static __device__ T clamp(T x, T low, T high) { return x < low ? low : x > high ? high : x; }
  static __device__ T fma(T a, T b, T c) { return ::fma(a, b, c); }
  static __device__ T as_exponent(T x) {
    if constexpr (std::is_same_v<T, float>) {
      return __uint_as_float(__float_as_uint(x) << 23U);
    } else {
      return __hiloint2double(__double2loint(x) << 20, 0);
    }
  }
  static __device__ T exp(T x) { return ::exp(x); }
  static __device__ T fast_exp(T x) {
    if constexpr (std::is_same_v<T, float>) {
      return cuda::fast_exp(x);
    } else {
      return gradual_exp(x);
    }
  }
  static __device__ T gradual_exp(T x) {
    if constexpr (std::is_same_v<T, float>) {
      return cuda::gradual_exp(x);
    } else {
      // The toolkit's has a branch, which keeps the exponentials of a slice from overlapping.
      return polynomial_exp<std::numeric_limits<T>::digits>(x);
    }
  }
  // fast_exp times kRaise, so that nothing flushes whose product with a scale is to be subnormal.
  // It takes no more instructions, but errs by 1e-6 even near 0.
  static constexpr float kRaise = 0x1p24F;
  static __device__ float raised_exp(float x) {
    return cuda::exp2_approx(::fma(x, cuda::kLog2E, 24.0F));
  }
  static __device__ T fast_log1p(T x) { return cuda::fast_log1p(x); }
  static __device__ T fast_divide(T a, T b) { return a * cuda::fast_reciprocal(b); }
  static __device__ T look_up(const T* table, int index) { return table[index]; }

  template <typename Function>
  static __device__ T lanewise(const Function& function, T a, T b) {
    return function(a, b);
  }

  template <typename Loop>
  static __device__ auto with_flag(bool flag, const Loop& loop) {
    return loop(flag);
  }
};
