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
    at::vec::convert<scalar_t>(values).store(target, kLanes<float>);
  } else {
    values.store(target);
  }
}

template <typename T>
Vec<T> select(const Vec<T>& mask, const Vec<T>& if_set, const Vec<T>& otherwise) {
  return Vec<T>::blendv(otherwise, if_set, mask);
}

template <typename T>
std::array<T, kLanes<T>> lanes_of(const Vec<T>& vector) {
  std::array<T, kLanes<T>> values;
  vector.store(values.data());
  return values;
}

// `mask` is the result of a comparison.
template <typename T>
bool all_of(const Vec<T>& mask) {
  return mask.zero_mask() == 0;
}

// Whether any lane is not 0.
template <typename T>
bool any_of(const Vec<T>& mask) {
  return mask.zero_mask() != (1 << kLanes<T>)-1;
}

// Lane i gets lane i ^ Distance.
template <int Distance, typename T>
Vec<T> swap_lanes(const Vec<T>& values) {
  using Native [[gnu::vector_size(sizeof(Vec<T>))]] = T;
  Native native;
  values.store(&native);
  return [&]<int... Lane>(std::integer_sequence<int, Lane...> /*lanes*/) {
    const Native swapped = __builtin_shufflevector(native, native, (Lane ^ Distance)...);
    return Vec<T>::loadu(&swapped);
  }(std::make_integer_sequence<int, kLanes<T>>());
}

// The result is in every lane. at::vec::vec_reduce_all takes float64 through memory, lane by lane.
template <typename T, typename Combine, int Distance = kLanes<T> / 2>
Vec<T> reduce_lanes(const Vec<T>& values, const Combine& combine) {
  if constexpr (Distance == 0) {
    return values;
  } else {
    return reduce_lanes<T, Combine, Distance / 2>(combine(values, swap_lanes<Distance>(values)),
                                                  combine);
  }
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
