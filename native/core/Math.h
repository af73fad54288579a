#pragma once

#include <c10/macros/Macros.h>

#include <array>
#include <utility>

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
//   any(condition)                whether it holds in any lane, which on the GPU are a warp's
//   abs(x)
//   max(a, b), min(a, b)          one of the two, if either is NaN
//   at_least(x, lowest)           NaN if x is
//   clamp(x, low, high)           likewise
//   fma(a, b, c)
//   as_exponent(x)                the number whose exponent field is the lowest bits of x
//   exp(x)                        within 2^-22 relative, for x up to 64
//   gradual_exp(x)                the same, but its error may grow with |x|
//   fast_exp(x)                   the same again, but subnormal results may flush to zero
//   fast_log1p(x)                 within 2e-6 relative for x >= 0, and -inf for -1
//   fast_divide(a, b)
//   look_up(table, index)         table[index]
//   lanewise(function, a, b)      function(a, b), which takes and gives one lane
//   with_flag(flag, loop)         loop(flag). The CPU compiles the loop once for each value of the
//                                 flag, and the GPU predicates it.
template <typename V>
struct Math;

template <size_t... Index, typename Component>
C10_DEVICE auto each_component(std::index_sequence<Index...> /*indices*/,
                               const Component& component) {
  return std::array{component(Index)...};
}

// Several sums that are taken together are an array. This gives function(a, b...) of each, or of
// one.
template <typename Function, typename V, typename... Others>
C10_DEVICE auto componentwise(const Function& function, const V& a, const Others&... b) {
  return function(a, b...);
}

template <typename Function, typename V, size_t Count, typename... Others>
C10_DEVICE auto componentwise(const Function& function, const std::array<V, Count>& a,
                              const Others&... b) {
  return each_component(std::make_index_sequence<Count>(),
                        [&](size_t i) { return function(a[i], b[i]...); });
}

struct Max {
  template <typename V>
  C10_DEVICE V operator()(const V& a, const V& b) const {
    return Math<V>::max(a, b);
  }
};

struct Plus {
  template <typename V>
  C10_DEVICE V operator()(const V& a, const V& b) const {
    return componentwise([](const auto& x, const auto& y) { return x + y; }, a, b);
  }
};

// value() where `test` is finite, and 0 elsewhere.
template <typename V, typename Value>
C10_DEVICE V keep_if_finite(const V& test, const Value& value) {
  using M = Math<V>;
  return M::keep_if(M::abs(test) < V(kInfinity<typename M::Scalar>), value);
}

}  // namespace aten_ops::native
