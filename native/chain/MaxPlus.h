#pragma once

#include <c10/core/ScalarType.h>

#include "native/chain/Sweeps.h"
#include "native/core/Best.h"

namespace aten_ops::native::chain {

// The semiring of Viterbi's algorithm. See Sweeps.h. Its factors are the scores themselves: they
// cannot underflow, so nothing is shifted or redone.
struct MaxPlus {
  using Value = Best;

  struct NoScale {};

  struct Scaling {
    C10_DEVICE Scaling at(int64_t /*matrix*/, int64_t /*states*/) const { return {}; }
    C10_DEVICE NoScale column(int64_t /*j*/) const { return {}; }
    C10_DEVICE void keep(int64_t /*index*/, const Best& /*score*/) const {}

    template <typename Team, typename Score>
    C10_DEVICE double scale_column(Team& /*team*/, int64_t /*states*/, int64_t /*j*/,
                                   const Score& /*score*/) const {
      return 0;
    }
  };

  // Packing drops the backpointer, which only a message needs.
  static bool packs(c10::ScalarType /*dtype*/) { return false; }
  static constexpr bool kPacksExactly = true;

  template <typename Memory>
  static double* new_shifts(Memory& /*memory*/, int64_t /*rows*/) {
    return nullptr;
  }

  template <typename Memory>
  static Scaling new_scaling(Memory& /*memory*/, int64_t /*columns*/, int64_t /*states*/,
                             bool /*is_packed*/) {
    return {};
  }

  template <typename Team>
  static C10_DEVICE void read_emissions(Team& team, const ReadEmissions<MaxPlus>& stage,
                                        const RowPlace at, const Store<Best> target) {
    team.for_each(stage.chains.states, [&](int64_t j) {
      target.set(j, Best::of(stage.scores(at.b, at.t, at.length, j)));
    });
  }

  template <typename Team>
  static C10_DEVICE double begin_step(Team& /*team*/, int64_t /*states*/,
                                      const Store<Best> /*previous*/, double* /*shift*/) {
    return 0;
  }

  static C10_DEVICE void keep_sum(const StepProduct<MaxPlus>& product, int64_t j,
                                  const Best::Sum& sum) {
    product.sums[j] = sum.best().score;
    product.indices[j] = sum.index;
  }

  template <typename Team>
  static C10_DEVICE void finish_step(Team& team, const StepProduct<MaxPlus>& product,
                                     const Tables<MaxPlus>& table, const Store<Best> /*previous*/,
                                     const Store<Best> emissions, const Store<Best> next) {
    team.for_each(table.states, [&](int64_t j) {
      next.set(j, Best{product.sums[j], static_cast<double>(product.indices[j])} * emissions[j]);
    });
  }

  template <typename Team>
  static C10_DEVICE double share(Team& /*team*/, const Best& /*message*/, Best* /*slot*/) {
    return 0;
  }

  static C10_DEVICE Best advance(const Tables<MaxPlus>& /*table*/, NoScale /*column*/, int /*j*/,
                                 const Best::Sum& sum, double /*shift*/, const Best* /*previous*/,
                                 const Best& emission) {
    return sum.best() * emission;
  }
};

}  // namespace aten_ops::native::chain
