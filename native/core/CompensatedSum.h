#pragma once

#include "native/core/Math.h"

namespace aten_ops::native {

// Kahan's summation: the error does not grow with the number of terms.
template <typename V>
struct CompensatedSum {
  V total = V(0);
  V excess = V(0);

  C10_DEVICE void add(const V& term) {
    const V corrected = term - excess;
    const V next = total + corrected;
    // inf - inf would turn an infinite total into NaN.
    excess = keep_if_finite(next, [&] { return (next - total) - corrected; });
    total = next;
  }

  C10_DEVICE void scale(const V& factor) {
    total = total * factor;
    excess = excess * factor;
  }
};

}  // namespace aten_ops::native
