#pragma once

#include "native/chain/Arcs.h"
#include "native/chain/Posterior.h"

// The score of a given path, and its gradient.
namespace aten_ops::native::chain {

struct Paths {
  Chains chains;
  const int64_t* states;  // by row, and checked already if they are on the CPU
  bool may_be_absent;     // as Viterbi's are, which then start with -1

  C10_DEVICE int64_t length(int64_t b) const {
    return may_be_absent && states[b * chains.steps] == -1 ? 0 : chains.length(b);
  }

  C10_DEVICE int64_t operator[](int64_t row) const {
    const int64_t state = states[row];
#ifdef __CUDA_ARCH__
    CUDA_KERNEL_ASSERT_MSG(0 <= state && state < chains.states,
                           "aten_ops: expected each of tags to be in [0, S)");
#endif
    return state;
  }
};

struct PathScores {
  Paths paths;
  StateScores<0> scores;
  Field<0> transitions;
  Output result;

  int64_t lines() const { return paths.chains.sequences; }
  int64_t width() const { return paths.chains.steps; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t b) const {
    const int64_t length = paths.length(b);
    const Jet<0> total = team.sum(length, [&](int64_t t) {
      const int64_t row = b * paths.chains.steps + t;
      const Jet<0> own = scores(b, t, length, paths[row]);
      return t == 0 ? own : own + transitions(b, t - 1, paths[row - 1], paths[row]);
    });
    result.write_one(team, b, total.value());
  }
};

// The transition out of a row, by its place in the matrix or the bands.
struct Transition {
  int64_t from;  // -1 if no step follows
  int64_t to;
  double grad;
};

struct PathGradients {
  Paths paths;
  Input grad;
  StateGradients gradients;
  Transition* transitions;  // may be null
  Offsets offsets;

  int64_t lines() const { return paths.chains.rows(); }
  int64_t width() const { return paths.chains.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t row) const {
    const int64_t b = row / paths.chains.steps;
    const int64_t t = row % paths.chains.steps;
    const int64_t length = paths.length(b);
    const int64_t state = t < length ? paths[row] : -1;
    const double g = grad(b);
    gradients.write(team, paths.chains, b, t, [&](int64_t j) { return j == state ? g : 0; });
    if (transitions != nullptr && team.is_leader()) {
      transitions[row] = t + 1 < length ? between(state, paths[row + 1], g) : Transition{-1, -1, 0};
    }
  }

  C10_DEVICE Transition between(int64_t from, int64_t to, double g) const {
    if (offsets.values == nullptr) {
      return {from, to, g};
    }
    int64_t band = offsets.count - 1;
    while (band >= 0 && offsets.values[band] != to - from) {
      --band;
    }
    return {band, from, g};
  }
};

// A line is a row of a piece's counts. The team looks for its transitions, and the leader adds them
// in order.
struct CountTransitions {
  static constexpr int64_t kWindow = 64;

  int64_t height;
  int64_t states;
  CountedRows rows;
  const Transition* transitions;
  double* counts;     // by piece, row and state; zero at first
  double* roundings;  // the same, for what the additions have lost

  int64_t lines() const { return rows.pieces() * height; }
  int64_t width() const { return std::min(rows.chunk, kWindow / 2); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const auto piece = rows.at(line / height);
    const int64_t i = line % height;
    const auto transition = [&](int64_t index) -> const Transition& {
      return transitions[piece.first + index * piece.stride];
    };
    for (int64_t first = 0; first < piece.count;) {
      const int64_t window = std::min(piece.count - first, +kWindow);
      const double skipped = -team.max(window, [&](int64_t k) {
        return choose(transition(first + k).from == i, -static_cast<double>(k), -kInfinity<double>);
      });
      if (skipped == kInfinity<double>) {
        first += window;
        continue;
      }
      first += static_cast<int64_t>(skipped);
      if (team.is_leader()) {
        add(line * states + transition(first).to, transition(first).grad);
      }
      ++first;
    }
  }

  C10_DEVICE void add(int64_t entry, double term) const {
    const double before = counts[entry];
    const double rounding = roundings[entry];
    const double after = before + term;
    counts[entry] = after;
    roundings[entry] = std::isfinite(after) ? rounding + rounding_of_sum(before, term, after) : 0;
  }
};

}  // namespace aten_ops::native::chain
