#pragma once

#include "native/core/Rounding.h"
#include "native/core/RowOp.h"

namespace aten_ops::native {

// A slice with room to remember a costly term between its sum and its map.
template <typename Slice>
concept KeepsTerms = requires(Slice& slice) { slice.has_kept(); };

// A slice whose team may be a whole block of a GPU.
template <typename Slice>
concept SharesWithOtherWarps = requires { Slice::kSpansWarps; };

// sum(exp(x)) over a set of elements, as exp(shift) * sum. The shift is their maximum, kept finite
// so that inf - inf never arises. Then `sum` alone tells the special cases: it is 0 if all are
// -inf, NaN if any is, and else +inf if any is.
template <typename V>
struct ExpSum {
  using M = Math<V>;
  using T = typename M::Scalar;

  V shift;
  V sum;
  // The terms below 1, whose digits `sum` rounds away if they are small. Only for_log() finds it.
  V rest;

  // `max` is at least the lowest finite value.
  static C10_DEVICE V shift_for(const V& max) { return M::min(max, V(kLargest<T>)); }

  // exp(x - top), with all of its digits. Far below the top, the rounding of that difference
  // exceeds float64's bound.
  static C10_DEVICE V exponential(const V& x, const V& top) {
    const V gap = x - top;
    const V value = M::gradual_exp(gap);
    if constexpr (sizeof(T) == 4) {
      return value;
    } else {
      const V rounding = rounding_of_sum(x, V(0) - top, gap);
      return M::select(M::abs(gap) < V(1024), M::fma(value, rounding, value), value);
    }
  }

  // The elements are the sums of the slices' inputs.
  template <typename Slice, typename Team>
  static C10_DEVICE ExpSum of(Slice& slice, Team& team, [[maybe_unused]] bool writes_exponentials) {
    const V top = shift_for(team.reduce(slice.max(), Max{}));
    if constexpr (KeepsTerms<Slice>) {
      if (writes_exponentials) {
        const auto term = [=](auto /*j*/, auto... x) { return exponential((x + ...), top); };
        return {top, team.reduce(slice.sum_and_keep(term), Plus{}), V(0)};
      }
    }
    const auto term = [=](auto /*j*/, auto... x) { return M::fast_exp((x + ...) - top); };
    return {top, team.reduce(slice.sum(term), Plus{}), V(0)};
  }

  template <typename Slice, typename Team>
  static C10_DEVICE ExpSum for_log(const Slice& slice, Team& team) {
    const V own = slice.max();
    const V top = shift_for(team.reduce(own, Max{}));
    std::array<V, 2> sums;
    // In a long row, most warps have no maximum, and a term beside which subnormal ones are
    // nothing.
    if (!SharesWithOtherWarps<Slice> || M::any(own >= top) || !M::any(own - top > V(-50))) {
      sums = slice.sum([=](auto /*j*/, V x) {
        const V term = M::gradual_exp(x - top);
        return std::array{term, M::keep_if(x < top, [&] { return term; })};
      });
    } else {
      sums.fill(slice.sum([=](auto /*j*/, V x) { return M::fast_exp(x - top); }));
    }
    sums = team.reduce(sums, Plus{});
    return {top, sums[0], sums[1]};
  }

  // sum - 1, with all of its digits. Near 1, the maximum has no tie.
  C10_DEVICE V excess() const {
    const V rounded = sum - V(1);
    return M::select(M::abs(rounded) < V(T(0.5)), rest, rounded);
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
    slice.map([top = shift, scale](auto /*j*/, V x) { return exponential(x, top) * scale; });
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
    const auto terms = [&](const State& part) {
      const V scaled = part.sum * Math<V>::exp(part.shift - shift);
      return std::array{scaled, Math<V>::select(part.shift < shift, scaled, part.rest)};
    };
    const auto sums = team.reduce(parts.sum(terms), Plus{});
    return {shift, sums[0], sums[1]};
  }
};

}  // namespace aten_ops::native
