#pragma once

#include <algorithm>
#include <climits>
#include <cmath>

#include "native/sampling/Call.h"

// What a row's settings mean, on both devices. `T` is the type that its logits are computed in.
namespace aten_ops::native::sampling {

// Tokens rank by their logits, and the lower index comes first among equal ones. Each filter keeps
// the tokens up to some rank, and a Cut is the last of them. It need not be a token of the row.
template <typename T>
struct alignas(8) Cut {
  T logit;
  int index;

  static C10_DEVICE Cut at_least(T least) { return {least, INT_MAX}; }
  static C10_DEVICE Cut above(T most) { return {most, -1}; }

  C10_DEVICE bool keeps(T x, int i) const { return (x > logit) | ((x == logit) & (i <= index)); }
  C10_DEVICE bool is_before(const Cut& other) const { return !keeps(other.logit, other.index); }
  C10_DEVICE Cut stricter(const Cut& other) const { return is_before(other) ? *this : other; }
  C10_DEVICE Cut looser(const Cut& other) const { return is_before(other) ? other : *this; }
};

// A token's weight is exp((logit - top) / temperature), where `top` is the row's largest logit. A
// mass is a sum of weights.
template <typename T>
struct Rules {
  T temperature;  // 1 in place of 0
  int top_k;      // 0 keeps all, and 1 is greedy
  T top_p;
  T min_p;

  C10_DEVICE Rules(const std::array<double, kSettings>& given, int tokens) {
    // Within these, the temperature and its inverse are normal numbers.
    constexpr double kLeast = 4 * std::numeric_limits<T>::min();
    const double hot = given[kTemperature];
    temperature = hot == 0 ? 1 : static_cast<T>(std::fmin(std::fmax(hot, kLeast), 1 / kLeast));
    top_p = static_cast<T>(given[kTopP]);
    min_p = static_cast<T>(given[kMinP]);
    top_k = hot == 0 || top_p == 0 ? 1 : given[kTopK] < tokens ? static_cast<int>(given[kTopK]) : 0;
  }

  C10_DEVICE bool is_greedy() const { return top_k == 1; }
  C10_DEVICE bool has_top_p() const { return top_p < 1 && !is_greedy(); }
  C10_DEVICE bool keeps_all() const { return top_k == 0 && top_p == 1 && min_p == 0; }

  // The mass that top-p must reach. Rounding does not add a token where a sum reaches it exactly.
  template <typename Mass>
  C10_DEVICE Mass goal(Mass mass) const {
    return mass * top_p * (1 - 2 * std::numeric_limits<T>::epsilon());
  }

  // It also leaves out -inf, and all finite logits beside a +inf.
  C10_DEVICE Cut<T> cut_by_min_p(T top) const {
    if (top == kInfinity<T>) {
      return Cut<T>::at_least(top);
    }
    const T drop = temperature * std::log(min_p);
    const T least = std::fmax(top + drop, -kLargest<T>);
    return least - top < drop ? Cut<T>::above(least) : Cut<T>::at_least(least);
  }

  C10_DEVICE T log_probability(T logit, T top, T mass) const {
    return (logit == top ? 0 : (logit - top) / temperature) - std::log(mass);
  }

  // For Job::Filter and Job::Mask. The top of a row with NaN is NaN.
  C10_DEVICE T filtered(Job job, T kept_logit, T top) const {
    const bool scales = job == Job::Filter && kept_logit > -kInfinity<T>;
    return std::isnan(top) ? top : scales ? kept_logit / temperature : kept_logit;
  }
};

// The gradient of a token's log-probability, which is 0 in a row without a finite top.
template <typename T>
struct Slopes {
  int token;
  T factor;
  T inverse_mass;

  C10_DEVICE Slopes(const Call& call, int64_t row, const Rules<T>& rules, T top, T mass)
      : token(static_cast<int>(call.indices[row])),
        factor(std::isfinite(top) ? static_cast<T>(call.grad[row]) / rules.temperature : 0),
        inverse_mass(std::isfinite(top) ? 1 / mass : 0) {}

  C10_DEVICE T operator()(int index, T weight) const {
    return factor * (static_cast<T>(index == token) - weight * inverse_mass);
  }
};

}  // namespace aten_ops::native::sampling
