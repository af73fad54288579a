#pragma once

#include "native/core/Rounding.h"
#include "native/core/Weight.h"

namespace aten_ops::native::chain {

// The best of some scores. It has the members of a Weight, in the max-plus semiring. It is the sum
// of two numbers, so that a huge score, such as a mask's, leaves later ones their digits. Both are
// scaled by kOctave, so that no sum overflows.
struct Best {
  static constexpr int kOrder = 0;
  using Factor = Jet<0>;  // a score less a shift

  double high;
  double low;

  // It need not keep NaN, which the shifts carry.
  struct Sum {
    double score;

    C10_DEVICE Sum operator+(const Sum& other) const {
      return {other.score > score ? other.score : score};
    }
  };

  static C10_DEVICE Best zero() { return {-kInfinity<double>, 0}; }
  static C10_DEVICE Best one() { return {0, 0}; }
  static C10_DEVICE Best of_shift(double shift) { return {shift, 0}; }
  static C10_DEVICE Best of(const Jet<0>& x) {
    return {choose(x.value() < kLargestScore, x.value() * kOctave, kNaN<double>), 0};
  }
  static C10_DEVICE Best rough(const Jet<0>& x) { return of(x); }

  // What team.max takes, with +inf for NaN.
  C10_DEVICE double level() const {
    return choose(high < kInfinity<double>, high, kInfinity<double>);
  }

  // For scores whose highest level is `top`. It takes none of them further from 0.
  static C10_DEVICE double shift_for(double top) {
    return top == kInfinity<double> ? kNaN<double> : top < 0 && top > -kInfinity<double> ? top : 0;
  }

  C10_DEVICE Best operator*(const Best& other) const {
    const double sum = high + other.high;
    const double rest = rounding_of_sum(high, other.high, sum) + (low + other.low);
    return {sum, choose(sum > -kInfinity<double>, rest, 0)};
  }

  C10_DEVICE Best operator+(const Best& other) const {
    const bool loses = (other.factor(high).value() > low) | !(other.high < kInfinity<double>);
    return {choose(loses, other.high, high), choose(loses, other.low, low)};
  }

  C10_DEVICE Best normalised() const { return {high, low}; }
  C10_DEVICE Factor factor(double shift) const { return {{(high - shift) + low}}; }
  C10_DEVICE double log() const { return (high + low) / kOctave; }

  static C10_DEVICE Sum term(const Factor& a, const Factor& b) { return {a.value() + b.value()}; }

  template <typename Team, typename Term>
  static C10_DEVICE Best add(Team& team, int64_t count, const Term& term) {
    const double top = team.max(count, [&](int64_t i) { return term(i).level(); });
    const double rest = team.max(count, [&](int64_t i) { return term(i).factor(top).value(); });
    return {top < kInfinity<double> ? top : kNaN<double>, std::isfinite(top) ? rest : 0};
  }

  // Packed, it is rounded to one number.
  using Words = std::array<double, 2>;

  C10_DEVICE Words encode(bool is_packed) const {
    return {choose(is_packed, high + low, high), low};
  }
  static C10_DEVICE Best decode(const Words& words, bool is_packed) {
    return {words[0], choose(is_packed, 0, words[1])};
  }
};

}  // namespace aten_ops::native::chain
