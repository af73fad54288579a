#pragma once

#include <algorithm>

#include "native/cpu/Vec.h"

// Vectors whose lanes are any distance apart in memory.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

template <typename T>
int64_t lanes_within(int64_t remaining) {
  return std::min(remaining, kLanes<T>);
}

// Lanes from `count` on repeat the last one, so they disturb no maximum and raise no special case.
template <typename T>
C10_ALWAYS_INLINE Vec<T> load_strided(const T* source, int64_t stride, int64_t count) {
  if (stride == 1 && count == kLanes<T>) {
    return Vec<T>::loadu(source);
  }
  if (stride == 0) {
    return Vec<T>(*source);
  }
  return [&]<int64_t... Lane>(std::integer_sequence<int64_t, Lane...> /*lanes*/) {
    if (count == kLanes<T>) {
      return Vec<T>(source[Lane * stride]...);
    }
    return Vec<T>(source[std::min(Lane, count - 1) * stride]...);
  }(std::make_integer_sequence<int64_t, kLanes<T>>());
}

template <typename T>
C10_ALWAYS_INLINE void store_strided(T* target, int64_t stride, int64_t count,
                                     const Vec<T>& values) {
  if (stride == 1 && count == kLanes<T>) {
    values.store(target);
    return;
  }
  std::array<T, kLanes<T>> lanes;
  values.store(lanes.data());
  for (int64_t lane = 0; lane < count; ++lane) {
    target[lane * stride] = lanes[lane];
  }
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
