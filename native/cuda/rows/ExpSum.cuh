#pragma once

#include "native/core/Rows.h"
#include "native/cuda/device/Math.cuh"

namespace aten_ops::native::cuda {

// sum(exp(x)) over a set of elements, as exp(shift) * sum. The shift is their maximum, kept finite
// so that inf - inf never arises. Then `sum` alone tells the special cases: it is 0 if all are
// -inf, NaN if any is, and else +inf if any is.
template <typename T>
struct ExpSum {
  T shift;
  T sum;
};

// The reduction of the softmax family.
template <typename T>
struct ReduceToExpSum {
  using State = ExpSum<T>;

  template <typename Slice, typename Team>
  __device__ State reduce(const Slice& slice, Team& team, const Row& /*row*/) const {
    const T shift = ::fmin(team.reduce(slice.max(), Max{}), kLargest<T>);
    const T sum = slice.sum([&](int /*j*/, T x) { return fast_exp(x - shift); });
    return {shift, team.reduce(sum, Plus{})};
  }

  template <typename Parts, typename Team>
  static __device__ State merge(const Parts& parts, Team& team) {
    const T shift = team.reduce(parts.max([](const State& part) { return part.shift; }), Max{});
    // Not fast_exp: millions of small terms can outweigh the largest one, and their errors with
    // them.
    const T sum =
        parts.sum([&](const State& part) { return part.sum * ::exp(part.shift - shift); });
    return {shift, team.reduce(sum, Plus{})};
  }
};

}  // namespace aten_ops::native::cuda
