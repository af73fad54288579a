#pragma once

#include <c10/core/ScalarType.h>

#include "native/chain/Best.h"
#include "native/chain/Sweeps.h"
#include "native/core/Math.h"

namespace aten_ops::native::chain {

// The semiring of Viterbi's algorithm. See Sweeps.h. Nothing underflows, so nothing is redone. The
// shifts take out what all messages, or all transitions into a state, have in common.
struct MaxPlus {
  using Value = Best;

  // Of score(0) ... score(count - 1): the finite one nearest to 0, if all have one sign.
  template <typename Team, typename Score>
  static C10_DEVICE double common_part(Team& team, int64_t count, const Score& score) {
    const double top = team.max(count, [&](int64_t i) { return Best::of(score(i)).level(); });
    if (top <= 0 || top == kInfinity<double>) {
      return Best::shift_for(top);
    }
    const double bottom = -team.max(count, [&](int64_t i) {
      const double each = Best::of(score(i)).high;
      return choose(each > -kInfinity<double>, -each, each);
    });
    return bottom > 0 ? bottom : 0;
  }

  struct Scaling {
    double* shifts = nullptr;

    C10_DEVICE Scaling at(int64_t matrix, int64_t states) const {
      return {shifts + matrix * states};
    }
    C10_DEVICE double column(int64_t j) const { return shifts[j]; }
    C10_DEVICE void keep(int64_t /*index*/, const Best& /*score*/) const {}

    template <typename Team, typename Score>
    C10_DEVICE double scale_column(Team& team, int64_t states, int64_t j,
                                   const Score& score) const {
      const double shift = common_part(team, states, score);
      if (team.is_leader()) {
        shifts[j] = shift;
      }
      return shift;
    }
  };

  static bool packs(c10::ScalarType /*dtype*/) { return false; }
  static constexpr bool kPacksEmissions = true;

  template <typename Memory>
  static Scaling new_scaling(Memory& memory, int64_t columns, int64_t /*states*/,
                             bool /*is_packed*/) {
    return {memory.template allocate<double>(columns)};
  }

  template <typename Team>
  static C10_DEVICE double read_emissions(Team& team, const ReadEmissions<MaxPlus>& stage,
                                          const RowPlace at, const Store<Best> target) {
    const int64_t states = stage.chains.states;
    team.for_each(states, [&](int64_t j) {
      target.data[j] = stage.scores(at.b, at.t, at.length, j).value();
    });
    const auto score = [&](int64_t j) { return Jet<0>{{target.data[j]}}; };
    const double shift = common_part(team, states, score);
    team.for_each(states, [&](int64_t j) { target.data[j] = Best::of(score(j)).high - shift; });
    team.for_each(at.t == 0 || at.t == at.length - 1 ? states : 0, [&](int64_t j) {
      const double lost = stage.scores.rounding(at.b, at.t, at.length, j);
      target.data[j] += std::isfinite(lost) ? lost * kOctave : 0;
    });
    return shift;
  }

  template <typename Team>
  static C10_DEVICE double shift_of(Team& team, int64_t states, const Store<Best> previous) {
    return Best::shift_for(team.max(states, [&](int64_t i) { return previous[i].level(); }));
  }

  static C10_DEVICE void keep_sum(const StepProduct<MaxPlus>& product, int64_t j,
                                  const Best::Sum& sum) {
    product.sums[j] = sum.score;
  }

  template <typename Team>
  static C10_DEVICE void finish_step(Team& team, const StepProduct<MaxPlus>& product,
                                     const Tables<MaxPlus> table, const Store<Best> /*previous*/,
                                     const Store<Best> emissions, const Store<Best> next) {
    const double shift = *product.shift;
    team.for_each(table.states, [&](int64_t j) {
      next.set(j, advance(table, table.scaling.column(j), 0, {product.sums[j]}, shift, nullptr,
                          emissions[j]));
    });
  }

  template <typename Team>
  static C10_DEVICE double share(Team& team, const Best& message, Best* /*slot*/) {
    // Two votes take less time than a maximum, and scores this small lose nothing without a shift.
    constexpr double kSmall = 0x1p16 * kOctave;
    if (team.any(message.high > -kSmall) && !team.any(!(message.high < kInfinity<double>))) {
      return 0;
    }
    return Best::shift_for(team.reduce(message.level(), Max{}));
  }

  static C10_DEVICE Best advance(const Tables<MaxPlus>& /*table*/, double column, int /*j*/,
                                 const Best::Sum& sum, double shift, const Best* /*previous*/,
                                 const Best& emission) {
    return Best{shift, 0} * Best{column, 0} * emission * Best{sum.score, 0};
  }
};

}  // namespace aten_ops::native::chain
