#pragma once

#include "native/cpu/rows/TilePlan.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// The elements of a tile's part in one operand, and their way to and from a buffer of slices in the
// compute type T. Their own dtype, which is T or a 16-bit type that widens to it, is a run-time
// value. So an operator is compiled once for all dtypes that share a compute type.
template <typename T, Direction Way>
struct Region {
  char* data;
  c10::ScalarType dtype;
  int64_t rows;
  int64_t row_stride;
  int64_t length;
  int64_t step;

  bool has_compute_type() const { return dtype == c10::CppTypeToScalarType<T>::value; }

  // Whether the operand already is what the buffer would be.
  bool is_in_place() const { return Way == Direction::Along && has_compute_type() && step == 1; }

  // The slices in `buffer` start `pitch` values apart.
  void load(T* buffer, int64_t pitch) const;
  void store(T* buffer, int64_t pitch) const;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
