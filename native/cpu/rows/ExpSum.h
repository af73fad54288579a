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

template <typename Slice>
auto finite_max(const Slice& slice) {
  const auto max = slice.max();
  using V = std::remove_const_t<decltype(max)>;
  return at::vec::clamp_max(max, V(kLargest<typename V::value_type>));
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
