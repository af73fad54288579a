#pragma once

#include "native/core/RowOp.h"

namespace aten_ops::native {

// A slice with room to remember a costly term between its sum and its map, as the CPU's has.
template <typename Slice>
concept KeepsTerms = requires(Slice& slice) { slice.has_kept(); };

// sum(exp(x)) over a set of elements, as exp(shift) * sum. The shift is their maximum, kept finite
// so that inf - inf never arises. Then `sum` alone tells the special cases: it is 0 if all are
// -inf, NaN if any is, and else +inf if any is.
template <typename V>
struct ExpSum {
  using M = Math<V>;

  V shift;
  V sum;

  // `max` is at least the lowest finite value.
  static C10_DEVICE V shift_for(const V& max) {
    return M::min(max, V(kLargest<typename M::Scalar>));
  }

  // The elements are the sums of the slices' inputs.
  template <typename Slice, typename Team>
  static C10_DEVICE ExpSum of(Slice& slice, Team& team, [[maybe_unused]] bool writes_exponentials) {
    const V top = shift_for(team.reduce(slice.max(), Max{}));
    const auto term = [=](auto /*j*/, auto... x) { return M::fast_exp((x + ...) - top); };
    if constexpr (KeepsTerms<Slice>) {
      if (writes_exponentials) {
        return {top, team.reduce(slice.sum_and_keep(term), Plus{})};
      }
    }
    return {top, team.reduce(slice.sum(term), Plus{})};
  }

  // Writes exp(x - shift) * scale.
  template <typename Slice>
  C10_DEVICE void write_exponentials(const Slice& slice, const V& scale) const {
    if constexpr (KeepsTerms<Slice>) {
      if (slice.has_kept()) {
        slice.scale_kept(scale);
        return;
      }
    }
    slice.map([top = shift, scale](auto /*j*/, V x) { return M::fast_exp(x - top) * scale; });
  }
};

// For operators whose State is an ExpSum.
template <typename V>
struct MergeExpSums {
  using State = ExpSum<V>;

  template <typename Parts, typename Team>
  static C10_DEVICE State merge(const Parts& parts, Team& team) {
    const V shift = team.reduce(parts.max([](const State& part) { return part.shift; }), Max{});
    // Not fast_exp: millions of small terms can outweigh the largest one, and their errors with
    // them.
    const V sum =
        parts.sum([&](const State& part) { return part.sum * Math<V>::exp(part.shift - shift); });
    return {shift, team.reduce(sum, Plus{})};
  }
};

}  // namespace aten_ops::native
