#pragma once

#include "native/cpu/Vec.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// sum(exp(x)) over a set of elements, as exp(shift) * sum. The shift is their maximum, kept finite
// so that inf - inf never arises. Then `sum` alone tells the special cases: it is 0 if all are
// -inf, NaN if any is, and else +inf if any is.
template <typename T>
struct ExpSum {
  Vec<T> shift;
  Vec<T> sum;
};

// The elements are the sums of the slice's inputs. With `Keep`, the slice remembers its
// exponentials for write_exponentials.
template <bool Keep, typename Slice>
auto reduce_to_exp_sum(Slice& slice) {
  using T = typename Slice::value_type;
  using V = Vec<T>;
  const V max = slice.max([](V /*j*/, auto... x) { return (x + ...); });
  const V shift = at::vec::clamp_max(max, V(kLargest<T>));
  const auto term = [=](V /*j*/, auto... x) { return fast_exp((x + ...) - shift); };
  if constexpr (Keep) {
    return ExpSum<T>{shift, slice.sum_and_keep(term)};
  } else {
    return ExpSum<T>{shift, slice.sum(term)};
  }
}

// Writes exp(x - shift) * scale.
template <typename Slice, typename T>
void write_exponentials(const Slice& slice, const Vec<T>& shift, const Vec<T>& scale) {
  if (slice.has_kept()) {
    slice.scale_kept(scale);
  } else {
    slice.map([=](Vec<T> /*j*/, Vec<T> x) { return fast_exp(x - shift) * scale; });
  }
}

template <typename T>
struct MergeExpSums {
  using State = ExpSum<T>;

  template <typename Parts>
  static State merge(const Parts& parts) {
    const Vec<T> shift = parts.max([](const State& part) { return part.shift; });
    return {shift,
            parts.sum([&](const State& part) { return part.sum * fast_exp(part.shift - shift); })};
  }
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
