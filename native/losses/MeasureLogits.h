#pragma once

#include "native/core/ExpSum.h"
#include "native/core/ShiftedLog.h"
#include "native/losses/Logits.h"

// The forward pass of cross_entropy and token_log_probs, for both devices. See core/RowOp.h.
namespace aten_ops::native {

// With S the sum of exp(-drop), a class's -log p is its drop plus log S. Every result is a sum of
// such terms, none of them negative, so nothing cancels.
template <typename V, typename Dtype, bool IsBulky, int Inputs = 1>
class MeasureLogits : public RowOp<typename Dtype::Scalar, void, Inputs, 3 - Inputs> {
  using M = Math<V>;
  using T = typename M::Scalar;

 public:
  static constexpr bool kIsBulky = IsBulky;
  static constexpr bool kHasOverhead = true;

  struct State {
    ExpSum<V> exponentials;  // of minus the drops; the shift is the top
    V moment;                // the sum of the drops times their shares, or their exponentials
    V mass;                  // the sum of the shares
    V others_mass;           // that of uneven shares below the top
  };

  explicit MeasureLogits(const Logits<Dtype>& logits)
      : logits_(logits),
        unit_(logits.smoothing > 0 ? T(1) / static_cast<T>(ceil_power_of_two(logits.classes)) : 0),
        per_unit_(logits.is_uneven || unit_ == 0 ? 1 : logits.even_share / unit_) {}

  C10_DEVICE bool reads(const Row& row) const {
    return !logits_.call.is_loss || logits_.has_result(row);
  }

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE State reduce(const Slice& slice, Team& team, const Lanes& rows) const {
    const Scaling<T>& scaling = logits_.scaling;
    if constexpr (!IsBulky) {
      if (!has_moment()) {
        return {ExpSum<V>::for_log(slice, team), V(0), V(0), V(0)};
      }
      const V top = top_of(slice, team);
      return with_even_shares(slice, team, top, LinearDrops<V>(scaling, top));
    } else {
      const V top = top_of(slice, team);
      const UnevenShares<V, Dtype> shares(logits_, rows, slice.origin);
      if (!scaling.is_capped) {
        return with_shares(slice, team, top, LinearDrops<V>(scaling, top), shares);
      }
      const CappedDrops<V> drops(scaling, top);
      State state = Inputs == 2 || logits_.is_uneven ? with_shares(slice, team, top, drops, shares)
                    : has_moment()                   ? with_even_shares(slice, team, top, drops)
                                                     : without_shares(slice, team, top, drops);
      // Where all logits are -inf, they are not below the cap's value at the top.
      V& rest = state.exponentials.rest;
      rest = M::keep_if(top > V(-kLargest<T>), [&] { return rest; });
      if constexpr (sizeof(T) == 4) {
        refine_rest(slice, team, state.exponentials);
      }
      return state;
    }
  }

  template <typename Parts, typename Team>
  C10_DEVICE State merge(const Parts& parts, Team& team) const {
    const V top =
        team.reduce(parts.max([](const State& part) { return part.exponentials.shift; }), Max{});
    const auto terms = [&](const State& part) {
      const auto [shift, own_sum, rest] = part.exponentials;
      const V drop = M::min(exact_drops(shift, top), V(kLargest<T>));
      const V factor = M::exp(V(0) - drop);
      const V sum = own_sum * factor;
      const V moment = logits_.call.is_loss ? M::fma(part.mass, drop, part.moment)
                                            : M::fma(sum, drop, part.moment * factor);
      return std::array{sum, M::select(shift < top, sum, rest), moment, part.mass};
    };
    const auto sums = team.reduce(parts.sum(terms), Plus{});
    State state{{top, sums[0], sums[1]}, sums[2], sums[3], V(0)};
    if constexpr (IsBulky) {
      const auto others = [&](const State& part) {
        return M::select(part.exponentials.shift < top, part.mass, part.others_mass);
      };
      state.others_mass = team.reduce(parts.sum(others), Plus{});
    }
    return state;
  }

  template <typename Lanes>
  C10_DEVICE void store(const State& state, const Lanes& rows) const {
    const V excess = state.exponentials.excess();
    rows.scatter([&](const Row& row, auto... values) { store_row(row, {values...}); },
                 state.exponentials.shift, state.exponentials.sum, excess, M::fast_log1p(excess),
                 state.moment, state.mass, state.others_mass);
  }

  C10_DEVICE void store_unread(const Row& row) const {
    *row.operand<T>(kLogitOutput) = 0;
    logits_.in(logits_.call.counts, row) = 0;
    keep(row, 0, 0, 0, 0);
  }

 private:
  template <typename Slice, typename Team>
  static C10_DEVICE V top_of(const Slice& slice, Team& team) {
    if constexpr (Inputs == 2) {
      return ExpSum<V>::shift_for(slice.max([](V /*j*/, V x, V /*probability*/) { return x; }));
    } else {
      return ExpSum<V>::shift_for(team.reduce(slice.max(), Max{}));
    }
  }

  C10_DEVICE bool has_moment() const { return !logits_.call.is_loss || unit_ > 0; }

  // A term, and what it adds to the rest.
  static C10_DEVICE std::array<V, 2> exponential(const V& drop, const V& x, const V& top) {
    const V term = M::gradual_exp(V(0) - drop);
    return {term, M::keep_if(x < top, [&] { return term; })};
  }

  template <typename Slice, typename Team, typename Drops>
  static C10_DEVICE State without_shares(const Slice& slice, Team& team, const V& top,
                                         const Drops& drops) {
    const auto terms = [=](auto /*j*/, V x, auto... /*probability*/) {
      return exponential(drops(x), x, top);
    };
    const auto sums = team.reduce(slice.sum(terms), Plus{});
    return {{top, sums[0], sums[1]}, V(0), V(0), V(0)};
  }

  // Each share counts as unit_, a power of two, so that their sum is exact.
  template <typename Slice, typename Team, typename Drops>
  C10_DEVICE State with_even_shares(const Slice& slice, Team& team, const V& top,
                                    const Drops& drops) const {
    const V unit(unit_);
    const V for_entropy(logits_.call.is_loss ? 0 : 1);
    // An infinite drop adds nothing to the entropy.
    const V deepest(logits_.call.is_loss ? kInfinity<T> : kLargest<T>);
    const auto terms = [=](auto /*j*/, V x, auto... /*probability*/) {
      const V drop = drops(x);
      const auto [term, rest] = exponential(drop, x, top);
      const V arm = IsBulky ? drop : M::min(drop, deepest);
      return std::array{term, rest, arm * M::fma(term, for_entropy, unit), unit};
    };
    const auto sums = team.reduce(slice.sum(terms), Plus{});
    return {{top, sums[0], sums[1]}, sums[2], sums[3], V(0)};
  }

  template <typename Slice, typename Team, typename Drops>
  C10_DEVICE State with_shares(const Slice& slice, Team& team, const V& top, const Drops& drops,
                               const UnevenShares<V, Dtype>& shares) const {
    const auto own = slice.sum([=](auto j, V x, auto... probability) {
      const V share = shares(j, probability...);
      const V drop = drops(x);
      const auto [term, rest] = exponential(drop, x, top);
      return std::array{term, rest, M::keep_if(share != V(0), [&] { return share * drop; }), share,
                        M::keep_if(x < top, [&] { return share; })};
    });
    const auto sums = team.reduce(std::array{own[0], own[1], own[2], own[3]}, Plus{});
    return {{top, sums[0], sums[1]}, sums[2], sums[3], team.reduce(own[4], Plus{})};
  }

  C10_DEVICE V exact_drops(const V& x, const V& top) const {
    const Scaling<T> scaling = logits_.scaling;
    if (IsBulky && scaling.is_capped) {
      return M::lanewise([=](T each, T own) { return scaling.template drop<true>(each, own); }, x,
                         top);
    }
    return LinearDrops<V>(scaling, top)(x);
  }

  // A tiny rest is all of a confident row's loss, and its drops are so deep that their roundings
  // would exceed the relative bound.
  template <typename Slice, typename Team>
  C10_DEVICE void refine_rest(const Slice& slice, Team& team, ExpSum<V>& sums) const {
    const auto is_tiny = (sums.rest < V(T(1e-8))) & (sums.rest > V(T(1e-32)));
    if (!team.any(M::any(is_tiny))) {
      return;
    }
    const auto term = [&, top = sums.shift](auto /*j*/, V x, auto... /*probability*/) {
      return M::keep_if(x < top, [&] { return M::gradual_exp(V(0) - exact_drops(x, top)); });
    };
    sums.rest = M::select(is_tiny, team.reduce(slice.sum(term), Plus{}), sums.rest);
  }

  struct Totals {
    T top, sum, excess, log_sum, moment, mass, others_mass;
  };

  C10_DEVICE void store_row(const Row& row, const Totals& totals) const {
    const int64_t target = logits_.target(row);
    const bool has_target = target != Logits<Dtype>::kNoTarget;
    if (logits_.call.is_loss && !has_target && !logits_.has_probabilities) {
      store_unread(row);
      return;
    }
    const Scaling<T>& scaling = logits_.scaling;
    const bool is_distribution = totals.sum > 0 && totals.sum < kInfinity<T>;
    const T excess = is_distribution ? totals.excess : kNaN<T>;
    const T log_sum = is_distribution ? totals.log_sum : kNaN<T>;
    const T drop =
        has_target ? scaling.template drop<IsBulky>(logits_.logit(row, target), totals.top) : 0;
    const T logsumexp =
        logits_.call.is_loss && logits_.z_loss == 0
            ? 0
            : shifted_log1p(scaling.template value<IsBulky>(totals.top), totals.sum, totals.excess);
    T& result = *row.operand<T>(kLogitOutput);
    if (!logits_.call.is_loss) {
      const T mean_drop = totals.moment / totals.sum;
      result = has_target ? 0 - (drop + log_sum) : 0;
      logits_.in(logits_.call.entropy, row) = log_sum + mean_drop;
      logits_.in(logits_.call.logsumexp, row) = logsumexp;
      keep(row, totals.top, excess, mean_drop, drop);
      return;
    }
    const T weight = logits_.weight(target);
    const T own = logits_.kept * weight;
    const T mass = logits_.is_uneven ? totals.mass : logits_.smoothing;
    const T shared = std::fma(mass, log_sum, totals.moment * per_unit_);
    result = std::fma(own, (own == 0 ? 0 : drop) + log_sum,
                      std::fma(logits_.z_loss * logsumexp, logsumexp, shared));
    logits_.in(logits_.call.counts, row) = has_target ? weight : 1;
    keep(row, totals.top, excess, mass, logits_.is_uneven ? totals.others_mass : drop);
  }

  C10_DEVICE void keep(const Row& row, T top, T excess, T third, T fourth) const {
    logits_.record(row, kTop) = top;
    logits_.record(row, kExcess) = excess;
    if (logits_.has_long_record) {
      logits_.record(row, kMeanDrop) = third;
      logits_.record(row, kTargetDrop) = fourth;
    }
  }

  Logits<Dtype> logits_;
  T unit_;
  T per_unit_;  // what the moment is still to be multiplied by
};

// The sum of the rows' losses, or that over the sum of their counts.
template <typename V, typename T = typename Math<V>::Scalar>
struct TotalLoss : RowOp<T, void, 2>, MergeBySum<std::array<V, 2>> {
  static constexpr bool kIsBulky = true;

  T* count;
  bool is_mean;

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE auto reduce(const Slice& slice, Team& team, const Lanes& /*rows*/) const {
    return team.reduce(slice.sum([](auto /*j*/, V a, V b) { return std::array{a, b}; }), Plus{});
  }

  template <typename Lanes>
  C10_DEVICE void store(const std::array<V, 2>& sums, const Lanes& rows) const {
    const auto store_one = [&](const Row& row, T loss, T counted) {
      *row.operand<T>(0) = is_mean ? loss / counted : loss;
      *count = counted;
    };
    rows.scatter(store_one, sums[0], sums[1]);
  }
};

}  // namespace aten_ops::native
