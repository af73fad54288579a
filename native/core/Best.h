#pragma once

#include "native/core/Weight.h"

namespace aten_ops::native {

// The best of some scores, and which it was. The first wins a tie, and NaN wins over all. It has
// the members of a Weight, in the max-plus semiring.
struct Best {
  static constexpr int kOrder = 0;
  using Factor = Jet<0>;

  double score;
  double index;

  // Adding up the terms finds NaN in fewer instructions than comparing for it does.
  struct Sum {
    double score;
    double total;
    int index;

    C10_DEVICE Sum operator+(const Sum& later) const {
      const bool loses = later.score > score;
      return {loses ? later.score : score, total + later.total, loses ? later.index : index};
    }

    C10_DEVICE Best best() const {
      return {std::isnan(total) ? total : score, static_cast<double>(index)};
    }
  };

  static C10_DEVICE Best zero() { return {-kInfinity<double>, 0}; }
  static C10_DEVICE Best one() { return {0, 0}; }
  static C10_DEVICE Best of(const Jet<0>& x) {
    return {x.value() < kLargestScore ? x.value() : kNaN<double>, 0};
  }

  C10_DEVICE Best operator*(const Best& other) const { return {score + other.score, index}; }
  C10_DEVICE Best normalised() const { return *this; }
  C10_DEVICE Factor factor(double /*shift*/) const { return {{score}}; }

  static C10_DEVICE Sum term(const Factor& a, const Factor& b, int index) {
    const double both = a.value() + b.value();
    return {both, both, index};
  }

  template <typename Team, typename Term>
  static C10_DEVICE Best add(Team& team, int64_t count, const Term& term) {
    const double top = team.max(count, [&](int64_t i) {
      const double each = term(i).score;
      return std::isnan(each) ? kInfinity<double> : each;
    });
    const double first = -team.max(count, [&](int64_t i) {
      return term(i).score == top ? -static_cast<double>(i) : -kInfinity<double>;
    });
    return {top == kInfinity<double> ? kNaN<double> : top, first};
  }

  // Packed, it is just the score.
  using Words = std::array<double, 2>;

  C10_DEVICE Words encode(bool /*is_packed*/) const { return {score, index}; }
  static C10_DEVICE Best decode(const Words& words, bool /*is_packed*/) {
    return {words[0], words[1]};
  }
};

}  // namespace aten_ops::native
