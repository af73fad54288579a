#pragma once

#include <ATen/OpMathType.h>

#include "native/alignment/Lattice.h"
#include "native/alignment/Recursion.h"
#include "native/core/Rounding.h"
#include "native/core/Weight.h"

// What both devices share of forced_align. A sweep keeps the states of every period's first
// boundary. Then the periods are retraced from the last. The path's cell at a period's end is
// known, so only the cells that can reach it are computed again, this time with their choices.
namespace aten_ops::native::alignment {

struct PathCall {
  Lattices all;
  int64_t* labels;  // contiguous, by sequence and frame
  void* scores;     // likewise, in the compute type
};

// Scores are scaled by this, so that no sum of finite ones overflows.
template <typename T>
inline constexpr T kPathScale = T(0x1p-32);

// A plain product could be fused with a later sum, and so round differently on each device.
template <typename T>
C10_DEVICE T path_move(T score) {
  return std::fma(score, kPathScale<T>, T(0));
}

// The max-plus semiring on the sum of two numbers. With one, the total of an hour's frames would
// round away the difference between two alignments.
template <typename T>
struct alignas(2 * sizeof(T)) PathScore {
  T high;
  T low;

  static C10_DEVICE PathScore zero() { return {-kInfinity<T>, 0}; }
  static C10_DEVICE PathScore one() { return {0, 0}; }

  C10_DEVICE PathScore operator*(T score) const {
    const T sum = high + score;
    const T rest = choose(sum > -kInfinity<T>, rounding_of_sum(high, score, sum) + low, T(0));
    const T rounded = sum + rest;
    return {rounded, choose(sum > -kInfinity<T>, rest - (rounded - sum), T(0))};
  }

  C10_DEVICE bool exceeds(const PathScore& other) const {
    return (high - other.high) + (low - other.low) > 0;
  }

  // A tie goes to this one.
  C10_DEVICE PathScore operator+(const PathScore& other) const {
    return choose(other.exceeds(*this), other, *this);
  }

  C10_DEVICE PathScore normalised() const { return *this; }

  friend C10_DEVICE PathScore choose(bool condition, const PathScore& a, const PathScore& b) {
    return {native::choose(condition, a.high, b.high), native::choose(condition, a.low, b.low)};
  }
};

// What Ctc::advance chooses. States count 2 * cell + state, and two bits for each of the cell's
// tell how far back its predecessor lies.
template <typename T>
C10_DEVICE int choices_of(const Moves<PathScore<T>>& taken, const PathScore<T>& passed,
                          bool skips) {
  const int for_blank = passed.exceeds(taken.blank) ? 1 : 0;
  const int leap = for_blank & (skips ? 1 : 0);
  const int for_label = choose(leap != 0, passed, taken.blank).exceeds(taken.label) ? 1 + leap : 0;
  return for_blank | for_label << 2;
}

// The steps of a period, and the cells that can reach `state` at its end.
struct Window {
  int begin;
  int end;
  int first_cell;

  C10_DEVICE Window(int index, int period, const Lattice& lattice, unsigned state)
      : begin(index * period),
        end(std::min(begin + period, lattice.steps)),
        first_cell(static_cast<int>(state / 2) - (end - begin)) {}

  C10_DEVICE int cells() const { return end - begin + 1; }

  C10_DEVICE int place(int step, int cell) const {
    return (step - begin) * cells() + (cell - first_cell);
  }

  // Calls visit(step, state) from the last step to the first, and returns that one's state.
  template <typename Choices, typename Visit>
  C10_DEVICE unsigned trace(const Choices* choices, unsigned state, const Visit& visit) const {
    for (int step = end - 1; step >= begin; --step) {
      state -= choices[place(step, static_cast<int>(state / 2))] >> (state % 2 * 2) & 3U;
      visit(step, state);
    }
    return state;
  }
};

// Writes the results of a sequence.
template <typename scalar_t>
struct PathWriter {
  using T = at::opmath_type<scalar_t>;

  const PathCall& call;
  int64_t b;
  Lattice lattice;

  C10_DEVICE const scalar_t* row(int t) const {
    return static_cast<const scalar_t*>(call.all.scores.data) + call.all.scores.nodes(b, t);
  }

  C10_DEVICE void write_state(int t, unsigned state) const {
    const int label = state % 2 == 0 ? call.all.blank : call.all.labels_of(lattice)[state / 2];
    write(t, label, row(t)[label * call.all.scores.step]);
  }

  // For padding, and for each frame of a sequence without a best path.
  C10_DEVICE void write_none(int t, bool has_nan) const {
    write(t, -1, t >= lattice.frames ? 0 : has_nan ? kNaN<T> : -kInfinity<T>);
  }

  C10_DEVICE void write(int t, int label, T score) const {
    call.labels[b * call.all.frames + t] = label;
    static_cast<T*>(call.scores)[b * call.all.frames + t] = score;
  }
};

}  // namespace aten_ops::native::alignment
