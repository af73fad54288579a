#pragma once

#include <type_traits>

#include "native/core/Rounding.h"
#include "native/core/Weight.h"

namespace aten_ops::native::alignment {

// A move's log-probability is score - top - log_sum.
template <typename T>
struct Move {
  T score;
  T top = 0;
  T log_sum = 0;

  C10_DEVICE T rounded() const { return (score - top) - log_sum; }

  // What that lacks. Far below the top, it exceeds the gradient's bound.
  C10_DEVICE T rounding() const {
    return rounding_of_sum(score, -top, score - top) +
           rounding_of_sum(score - top, -log_sum, rounded());
  }
};

// The kind of number that takes any score: a Weight. cuda/ShortNumbers.cuh has the other kind, with
// the same members. T is the compute type of the scores.
template <typename Compute>
struct LongNumbers {
  using T = Compute;
  using Value = Weight<0>;
  using Share = double;
  static constexpr bool kIsPacked = sizeof(T) == 4;
  using Stored = std::conditional_t<kIsPacked, double, Value>;

  static C10_DEVICE Value load(const Stored& stored) {
    if constexpr (kIsPacked) {
      return Value::decode({stored, 0}, true);
    } else {
      return {stored.mantissa, stored.exponent};
    }
  }

  // If it is packed, `value` must be normalised.
  static C10_DEVICE void store(Stored& stored, const Value& value) {
    if constexpr (kIsPacked) {
      stored = value.encode(true)[0];
    } else {
      stored.mantissa.parts[0] = value.mantissa.value();
      stored.exponent = value.exponent;
    }
  }

  // Room for a plain number, in a slot whose weight is not needed.
  static C10_DEVICE Share& share_in(Stored& stored) {
    if constexpr (kIsPacked) {
      return stored;
    } else {
      return stored.exponent;
    }
  }

  // value / 2^exponent
  static C10_DEVICE Share share(const Value& value, Share exponent) {
    return value.factor(exponent).value();
  }

  // An exponent that suits a step's shares. That of the total does not: huge ones are rounded.
  template <typename Largest>
  static C10_DEVICE Share exponent_for_shares(const Value& /*total*/, const Largest& largest) {
    return largest();
  }

  static C10_DEVICE double log(const Value& value) { return value.log(); }

  static C10_DEVICE bool is_certified(const Value& /*total*/, int /*steps*/, bool /*is_unusual*/) {
    return true;
  }

  // Stores the weight of move(i) in slot i, and sets `is_unusual` for one that counts as NaN.
  template <typename Team, typename MoveAt>
  static C10_DEVICE void weigh(Team& team, int count, Stored* slots, int /*steps*/, int& is_unusual,
                               const MoveAt& move) {
    // In two loops, as the CPU cannot vectorise the first.
    team.for_each(count, [&](int64_t i) {
      const Move<T> each = move(static_cast<int>(i));
      const double score = (double{each.score} - each.top) - each.log_sum;
      share_in(slots[i]) = score;
      if constexpr (!kIsPacked) {
        slots[i].mantissa.parts[0] = each.rounding();
      }
      if (!(score < kLargestScore)) {
        is_unusual = 1;
      }
    });
    team.for_each(count, [&](int64_t i) {
      Value weight = Value::of({{share_in(slots[i])}});
      if constexpr (!kIsPacked) {
        const double rounding = slots[i].mantissa.value();
        weight.mantissa.parts[0] +=
            choose(std::fabs(rounding) < 0x1p-26, rounding, 0) * weight.mantissa.value();
      }
      store(slots[i], weight);
    });
  }
};

}  // namespace aten_ops::native::alignment
