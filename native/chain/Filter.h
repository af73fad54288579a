#pragma once

#include "native/chain/Messages.h"

namespace aten_ops::native::chain {

// The forward messages over their total, and that total over the one before, as logarithms.
struct Filter {
  using T = Weight<0>;

  Chains chains;
  Messages<T> messages;
  const double* shifts;
  Output log_filtered;
  Output log_normalizers;

  int64_t lines() const { return chains.rows(); }
  int64_t width() const { return std::max<int64_t>(chains.states, 1); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t row) const {
    const int64_t t = row % chains.steps;
    const bool is_step = t < chains.length(row / chains.steps);
    const T total = is_step ? messages.forward_total(team, chains.states, row) : T::zero();
    const T inverse = total.inverse();
    const Store<T> forward = messages.at(row).forward;
    log_filtered.write_row(team, row, chains.states,
                           [&](int64_t j) { return (forward[j] * inverse).log(); });
    const T before =
        is_step && t > 0 ? messages.forward_total(team, chains.states, row - 1) : T::one();
    log_normalizers.write_one(
        team, row, is_step ? (total * before.inverse() * T::of_shift(shifts[row])).log() : 0);
  }
};

}  // namespace aten_ops::native::chain
