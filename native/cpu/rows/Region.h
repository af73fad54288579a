#pragma once

#include "native/cpu/Vec.h"
#include "native/cpu/rows/TilePlan.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// The elements of a tile's part in one operand, and their way to and from a buffer of slices of T.
// Their own dtype, which is T or a 16-bit type that widens to it, is a run-time value. So an
// operator need only be compiled once for all dtypes that share a compute type.
template <typename T, Direction Way>
struct Region {
  char* data;
  c10::ScalarType dtype;
  int64_t rows;
  int64_t row_stride;
  int64_t length;
  int64_t step;

  bool has_buffer_type() const { return dtype == c10::CppTypeToScalarType<T>::value; }

  // Whether the operand serves as well as the buffer would.
  bool is_in_place() const {
    if constexpr (Way == Direction::Along) {
      return has_buffer_type() && step == 1;
    } else {
      // A slice has to stay in L1 between its passes. Steps of whole kilobytes share few of its
      // sets.
      const bool stays_cached = length <= (step * sizeof(T) % 1024 == 0 ? 32 : 256);
      return has_buffer_type() && row_stride == 1 && rows % kLanes<T> == 0 && stays_cached;
    }
  }

  // The slices in `buffer` start `pitch` values apart.
  void load(T* buffer, int64_t pitch) const;
  void store(T* buffer, int64_t pitch) const;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
