#pragma once

#include <limits>

#include "native/core/RowOp.h"

// The gradient of softmax and log_softmax from their result, for both devices. See core/RowOp.h.
namespace aten_ops::native {

// A row's peak is an entry whose probability is within this of 1.
inline constexpr double kPeakMargin = 0x1p-6;

// With y the forward result and g its gradient, each entry has a probability p and a term t: y and
// g * y for softmax, exp(y) and g for log_softmax. Its gradient is t - p * sum(t).
//
// At a peak that cancels, and p has rounded away what should remain. There the gradient is
// (1 - p) * sum(t) less the other entries' terms, and 1 - p is the sum of the other probabilities,
// or -expm1(y). Rows without a peak skip this work.
template <typename V, typename narrow_t, typename wide_t, bool IsLog>
struct SoftmaxBackward : RowOp<wide_t, narrow_t, 2> {
  using M = Math<V>;
  using T = typename M::Scalar;

  struct State {
    V terms;
    V other_terms;
    V peaks;  // the sum of y over the peaks, or for log_softmax their number
    V rest;   // the sum of y over the others, or for log_softmax over the peaks
  };

  explicit SoftmaxBackward(c10::ScalarType result_type)
      : slack_(result_type == c10::kBFloat16 ? T(0x1p-8)
               : result_type == c10::kHalf   ? T(0x1p-11)
                                             : 64 * std::numeric_limits<T>::epsilon()) {}

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE State reduce(const Slice& slice, Team& team, const Lanes& /*rows*/) const {
    const auto term = [](auto /*j*/, V g, [[maybe_unused]] V y) { return IsLog ? g : g * y; };
    State row{V(0), V(0), V(0), V(0)};
    bool has_peak = false;
    if (IsLog || slice.is_whole) {
      row.terms = team.reduce(slice.sum_and_test(term, kLeastPeak, has_peak), Plus{});
    } else {
      // A peak in another part needs the probabilities of this one.
      const auto both = [](auto /*j*/, V g, V y) { return std::array{g * y, y}; };
      const auto sums = team.reduce(slice.sum_and_test(both, kLeastPeak, has_peak), Plus{});
      row.terms = sums[0];
      row.rest = sums[1];
    }
    row.other_terms = row.terms;
    if (!team.any(has_peak)) {
      return row;
    }
    const auto sums =
        team.reduce(slice.sum([](auto /*j*/, V g, V y) { return shares_of(g, y); }), Plus{});
    return {row.terms, sums[0], sums[1], sums[2]};
  }

  template <typename Parts, typename Team>
  static C10_DEVICE State merge(const Parts& parts, Team& team) {
    const auto members = [](const State& part) {
      return std::array{part.terms, part.other_terms, part.peaks, part.rest};
    };
    const auto sums = team.reduce(parts.sum(members), Plus{});
    return {sums[0], sums[1], sums[2], sums[3]};
  }

  template <typename Slice, typename Lanes>
  C10_DEVICE void write(const Slice& slice, const State& row, const Lanes& /*rows*/) const {
    if (!M::any(row.peaks > V(0))) {
      slice.map([sum = row.terms](auto /*j*/, V g, V y) { return plain(g, y, sum); });
      return;
    }
    slice.map([sum = row.terms, peak = peak_of(row)](auto /*j*/, V g, V y) {
      return peak.or_else(y, plain(g, y, sum));
    });
  }

  // The steps of reduce and write, for a kernel with loops of its own.

  static constexpr T kLeastPeak = (IsLog ? 0 : 1) - kPeakMargin;  // of y

  // What an entry adds to other_terms, peaks and rest.
  static C10_DEVICE std::array<V, 3> shares_of(const V& g, const V& y) {
    const auto at_peak = y > V(kLeastPeak);
    const V peak = M::keep_if(at_peak, [&] { return y; });
    if constexpr (IsLog) {
      return {M::select(at_peak, V(0), g), M::keep_if(at_peak, [] { return V(1); }), peak};
    } else {
      const V other = y - peak;
      return {g * other, peak, other};
    }
  }

  static C10_DEVICE V plain(const V& g, const V& y, const V& terms) {
    if constexpr (IsLog) {
      return M::fma(M::gradual_exp(y), V(0) - terms, g);
    } else {
      return y * (g - terms);
    }
  }

  struct Peak {
    V least;  // of y at the peak, or infinity
    V gradient;

    C10_DEVICE V or_else(const V& y, const V& plain) const {
      return M::select(y > least, gradient, plain);
    }
  };

  // A caller may pass any y. One that is not a distribution gets the plain formula, as does a
  // gradient that is not finite.
  C10_DEVICE Peak peak_of(const State& row) const {
    const V total = IsLog ? row.peaks + M::max(row.rest, V(0)) : row.peaks + M::abs(row.rest);
    const V gradient = (IsLog ? one_minus_exp(row.rest) : row.rest) * row.terms - row.other_terms;
    const auto is_sound =
        (M::abs(total - V(1)) <= V(slack_)) & (M::abs(gradient) < V(kInfinity<T>));
    return {M::select(is_sound, V(kLeastPeak), V(kInfinity<T>)), gradient};
  }

 private:
  // By its series, for |y| up to kPeakMargin.
  template <int Power = 1>
  static C10_DEVICE V one_minus_exp(const V& y) {
    if constexpr (Power > (sizeof(T) == 4 ? 3 : 7)) {
      return V(0);
    } else {
      return y * V(T(1) / Power) * (one_minus_exp<Power + 1>(y) - V(1));
    }
  }

  T slack_;  // how far from 1 the probabilities may add up, as each is rounded
};

}  // namespace aten_ops::native
