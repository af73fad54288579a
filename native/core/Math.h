#pragma once

#include <c10/macros/Macros.h>

#include "native/core/Limits.h"

namespace aten_ops::native {

// Mathematics that both devices share is written on a value type V: float or double on the GPU, and
// a vector of either on the CPU. Besides arithmetic and comparisons it uses Math<V>, which
// cpu/Vec.h and cuda/device/Math.cuh define:
//
//   Scalar                        the type of a lane
//   Index                         that of an element's index in a slice
//   select(condition, a, b)       condition ? a : b, for the result of a comparison
//   keep_if(condition, value)     condition ? value() : 0. As a function, the value costs the GPU a
//                                 predicate and not a select.
//   abs(x)
//   max(a, b), min(a, b)          one of the two, if either is NaN
//   at_least(x, lowest)           NaN if x is
//   exp(x)                        within 2^-22 relative; results below 2^-126 may flush to zero
//   fast_exp(x)                   the same, but its error may grow with |x|
//   fast_log(x), fast_divide(a, b)
//   with_flag(flag, loop)         loop(flag). The CPU compiles the loop once for each value of the
//                                 flag, and the GPU predicates it.
template <typename V>
struct Math;

struct Max {
  template <typename V>
  C10_DEVICE V operator()(const V& a, const V& b) const {
    return Math<V>::max(a, b);
  }
};

struct Plus {
  template <typename V>
  C10_DEVICE V operator()(const V& a, const V& b) const {
    return a + b;
  }
};

// value() where `test` is finite, and 0 elsewhere.
template <typename V, typename Value>
C10_DEVICE V keep_if_finite(const V& test, const Value& value) {
  using M = Math<V>;
  return M::keep_if(M::abs(test) < V(kInfinity<typename M::Scalar>), value);
}

}  // namespace aten_ops::native
