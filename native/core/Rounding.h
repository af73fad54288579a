#pragma once

#include <c10/macros/Macros.h>

namespace aten_ops::native {

// The exact x + y less `sum`, its rounded value, by Knuth's two-sum. T may be a vector.
template <typename T>
C10_HOST_DEVICE T rounding_of_sum(const T& x, const T& y, const T& sum) {
  const T share_of_y = sum - x;
  return (x - (sum - share_of_y)) + (y - share_of_y);
}

}  // namespace aten_ops::native
