#pragma once

#include "native/core/CompensatedSum.h"
#include "native/core/ExpSum.h"

// The direct method of log_matmul, for both devices: one exponential a term, so it is exact
// whatever the spread of the scores.
namespace aten_ops::native {

// An output that takes its terms a slice at a time, as exp(shift) * sum. See ExpSum.
template <typename V>
struct LogSum {
  using M = Math<V>;
  using T = typename M::Scalar;

  V shift = V(-kLargest<T>);
  CompensatedSum<V> sum;

  // For terms up to `max`. Each move of the shift rounds the sum. Moving only in large steps makes
  // the older roundings fade, so that rising scores do not pile them up.
  C10_DEVICE V next_shift(const V& max) const {
    constexpr T kSlack = 4;
    return M::select(max - shift > V(kSlack), ExpSum<V>::shift_for(max), shift);
  }

  C10_DEVICE void move_shift(const V& next) {
    sum.scale(M::fast_exp(shift - next));
    shift = next;
  }

  C10_DEVICE V exponential(const V& term) const { return M::fast_exp(term - shift); }

  C10_DEVICE ExpSum<V> total() const { return {shift, sum.total, V(0)}; }
};

// What backward needs of a direct output: see Certificate.h.
template <typename V>
C10_DEVICE V record_of(const ExpSum<V>& total, const V& result) {
  using M = Math<V>;
  return M::keep_if(result != V(-kInfinity<typename M::Scalar>),
                    [&] { return -total.sum * M::fast_exp(total.shift - result); });
}

}  // namespace aten_ops::native
