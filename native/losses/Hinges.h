#pragma once

#include "native/core/Rounding.h"
#include "native/core/RowOp.h"
#include "native/losses/Margin.h"

// The mathematics of the margin loss, for both devices. See core/RowOp.h.
namespace aten_ops::native {

// The hinges of each lane's row, in its part from `origin` on. `is_squared` comes from with_flag.
template <typename V>
class Hinges {
  using M = Math<V>;
  using Index = typename M::Index;

 public:
  template <typename Dtype, typename Lanes>
  C10_DEVICE Hinges(const Margin<Dtype>& margin, const Lanes& rows, int64_t origin) {
    const auto [score, target] = rows.gather_indexed([&](const Row& row) {
      const int64_t index = margin.checked_target(row);
      return std::pair(margin.score(row, index), index - origin);
    });
    target_ = target;
    high_ = score - V(margin.high);
    const V low = rounding_of_sum(score, -V(margin.high), high_) - V(margin.low);
    low_ = keep_if_finite(high_, [&] { return low; });
  }

  // Those of one lane's row. `pick` gives that lane of a vector in all lanes.
  template <typename Pick>
  Hinges picked(const Pick& pick) const {
    Hinges one = *this;
    one.high_ = pick(high_);
    one.low_ = pick(low_);
    one.target_ = pick(target_);
    return one;
  }

  C10_DEVICE auto is_target(const Index& j) const { return j == target_; }

  // Of the slice's classes other than the target, each to the power p.
  template <typename Slice, typename Flag>
  C10_DEVICE V sum(const Slice& slice, Flag is_squared) const {
    return slice.sum([*this, is_squared](Index j, V score) {
      const V value = M::keep_if(j != target_, [&] { return hinge(score); });
      return is_squared ? value * value : value;
    });
  }

  // The derivative of a class's term, over p.
  template <typename Flag>
  C10_DEVICE V derivative(const V& score, Flag is_squared) const {
    const V value = hinge(score);
    if constexpr (std::is_same_v<Flag, bool>) {
      // One condition, as the GPU would turn two into a branch at each element.
      return !is_squared && value > 0 ? V(1) : value;
    } else {
      return is_squared ? value : M::select(value > V(0), V(1), value);
    }
  }

  template <typename Slice, typename Flag>
  C10_DEVICE V sum_of_derivatives(const Slice& slice, Flag is_squared) const {
    return slice.sum([*this, is_squared](Index j, V score) {
      return M::keep_if(j != target_, [&] { return derivative(score, is_squared); });
    });
  }

 private:
  C10_DEVICE V hinge(const V& score) const { return M::at_least((score - high_) - low_, V(0)); }

  // The score above which a class counts, x[y] - margin, is the unrounded sum of these two. Near
  // it, score - high_ is exact. So a hinge has the right sign and a small relative error, and a
  // large common offset does not swallow the margin.
  V high_;
  V low_;
  Index target_;
};

template <typename V, typename Dtype>
struct MultiMarginLoss : RowOp<typename Dtype::Scalar, void, 1, 1>, MergeBySum<V> {
  using T = typename Math<V>::Scalar;

  Margin<Dtype> margin;
  T per_class = T(1) / static_cast<T>(margin.classes);

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE V reduce(const Slice& slice, Team& team, const Lanes& rows) const {
    const Hinges<V> hinges(margin, rows, slice.origin);
    const auto sum = [&](auto is_squared) { return hinges.sum(slice, is_squared); };
    return team.reduce(Math<V>::with_flag(margin.is_squared, sum), Plus{});
  }

  C10_DEVICE T term(T hinges, const Row& row) const {
    return hinges * per_class * margin.weight(row);
  }

  template <typename Lanes>
  C10_DEVICE void store(const V& hinges, const Lanes& rows) const {
    rows.scatter([&](const Row& row, T loss) { margin.store_loss(row, loss * margin.weight(row)); },
                 hinges / V(static_cast<T>(margin.classes)));
  }
};

// What the two devices' backward operators share. Only the target's gradient needs the whole row,
// so they write the others at once.
template <typename V, typename scalar_t>
struct MarginBackward : RowOp<scalar_t, scalar_t, 1, 3> {
  static constexpr bool kWritesLate = false;

  struct State {
    V target_gradient;
    V hinges;  // 0 unless the weight's term is wanted
  };

  template <typename Parts, typename Team>
  static C10_DEVICE State merge(const Parts& parts, Team& team) {
    const auto members = [](const State& part) {
      return std::array{part.target_gradient, part.hinges};
    };
    const auto sums = team.reduce(parts.sum(members), Plus{});
    return {sums[0], sums[1]};
  }
};

}  // namespace aten_ops::native
