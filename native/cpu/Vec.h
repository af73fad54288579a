#pragma once

#include <ATen/OpMathType.h>
#include <ATen/cpu/vec/functional.h>
#include <ATen/cpu/vec/vec.h>

#include <array>
#include <vector>

#include "native/core/Math.h"

// What the CPU kernels need beyond at::vec.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

template <typename T>
using Vec = at::vec::Vectorized<T>;

template <typename T>
inline constexpr int64_t kLanes = Vec<T>::size();

// Work, in elements, below which a second thread costs more than it saves.
inline constexpr int64_t kGrainElements = 16384;

template <typename scalar_t>
Vec<at::opmath_type<scalar_t>> load_widened(const scalar_t* source) {
  if constexpr (sizeof(scalar_t) == 2) {
    Vec<float> values;
    at::vec::load_to_float(source, values);
    return values;
  } else {
    return Vec<scalar_t>::loadu(source);
  }
}

template <typename scalar_t>
void store_narrowed(scalar_t* target, const Vec<at::opmath_type<scalar_t>>& values) {
  if constexpr (sizeof(scalar_t) == 2) {
    at::vec::convert_from_float<scalar_t>(values, values).store(target, kLanes<float>);
  } else {
    values.store(target);
  }
}

template <typename T>
Vec<T> select(const Vec<T>& mask, const Vec<T>& if_set, const Vec<T>& otherwise) {
  return Vec<T>::blendv(otherwise, if_set, mask);
}

// Within 2^-22 relative, and cheaper than Vectorized::exp. Results below 2^-126 may flush to zero
// and those above 2^127 may overflow. NaN stays NaN.
inline Vec<float> fast_exp(const Vec<float>& x) {
#if defined(CPU_CAPABILITY_AVX2) || defined(CPU_CAPABILITY_AVX512)
  using V = Vec<float>;
  using at::vec::fmadd;
  // Adding 1.5 * 2^23 rounds to an integer n, and leaves the exponent n + 127 in the low bits. At
  // the two ends of the clamp, that exponent encodes 0 and infinity.
  const V rounder(12582912.0F + 127.0F);
  const V clamped = at::vec::clamp(x, V(-88.0F), V(89.0F));
  const V biased = fmadd(clamped, V(1.44269504F), rounder);
  const V n = biased - rounder;
  const V r = fmadd(n, V(2.12194440e-4F), fmadd(n, V(-0.693359375F), clamped));  // x - n log 2
  // The minimax polynomial of exp(r) on |r| <= log(2) / 2 that starts 1 + r.
  V p = fmadd(V(0.00831250779F), r, V(0.041890273F));
  p = fmadd(p, r, V(0.166671151F));
  p = fmadd(p, r, V(0.499992307F));
  p = fmadd(p, r, V(1.0F));
  p = fmadd(p, r, V(1.0F));
  return p * at::vec::cast<float>(at::vec::cast<int32_t>(biased) << Vec<int32_t>(23));
#else
  return x.exp();
#endif
}

inline Vec<double> fast_exp(const Vec<double>& x) {
  return x.exp();
}

// At least `count` values that belong to the calling thread, until its next call. Kernels ask for
// a bounded amount, and small calls save an allocation.
template <typename T>
T* thread_scratch(int64_t count) {
  thread_local std::vector<Vec<T>> storage;
  const auto vectors = static_cast<size_t>(count / kLanes<T> + 1);
  if (storage.size() < vectors) {
    storage.resize(vectors);
  }
  return reinterpret_cast<T*>(storage.data());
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
  static V abs(const V& x) { return x.abs(); }
  // One instruction each, where at::vec::maximum takes three to propagate NaN from either side.
  static V max(const V& a, const V& b) { return at::vec::clamp_min(a, b); }
  static V min(const V& a, const V& b) { return at::vec::clamp_max(a, b); }
  static V at_least(const V& x, const V& lowest) { return at::vec::clamp_min(x, lowest); }
  static V exp(const V& x) { return cpu::fast_exp(x); }
  static V fast_exp(const V& x) { return cpu::fast_exp(x); }
  static V fast_log(const V& x) { return x.log(); }
  static V fast_divide(const V& a, const V& b) { return a / b; }

  template <typename Loop>
  static auto with_flag(bool flag, const Loop& loop) {
    return flag ? loop(std::true_type()) : loop(std::false_type());
  }
};
