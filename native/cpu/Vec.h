#pragma once

#include <ATen/OpMathType.h>
#include <ATen/cpu/vec/functional.h>
#include <ATen/cpu/vec/vec.h>

#include <array>
#include <vector>

#include "native/core/Limits.h"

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

// One instruction, where at::vec::maximum takes three to propagate NaN. If either side is NaN, the
// result is one of the two.
struct Max {
  template <typename T>
  Vec<T> operator()(const Vec<T>& a, const Vec<T>& b) const {
    return at::vec::clamp_min(a, b);
  }
};

struct Plus {
  template <typename T>
  Vec<T> operator()(const Vec<T>& a, const Vec<T>& b) const {
    return a + b;
  }
};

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

// Kahan's summation: the error does not grow with the number of terms.
template <typename T>
struct CompensatedSum {
  Vec<T> total{T(0)};
  Vec<T> excess{T(0)};

  void add(const Vec<T>& term) {
    const Vec<T> corrected = term - excess;
    const Vec<T> next = total + corrected;
    // inf - inf would turn an infinite total into NaN.
    excess = ((next - total) - corrected) & (next.abs() < Vec<T>(kInfinity<T>));
    total = next;
  }

  void scale(const Vec<T>& factor) {
    total = total * factor;
    excess = excess * factor;
  }
};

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
