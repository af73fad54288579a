#pragma once

#include "native/chain/Arcs.h"
#include "native/chain/Posterior.h"
#include "native/chain/Sweeps.h"
#include "native/core/IntMath.h"

// The recursion and its counts with each term at its own exponent. They serve bands, and matrices
// that are used too few times to repay a table.
namespace aten_ops::native::chain {

// Each device first tries a matrix's step on plain numbers. With no larger score, underflow takes
// less than 2^-920 from a term, so a sum from this size up is right.
inline constexpr float kLargestPlainScore = 69;
inline constexpr double kLeastPlainSum = 0x1p-800;

// A line is a block of states of a track, and takes `positions`. With several blocks, that is one
// position. With `Adds`, the messages are added to what their slots hold, and a track starts from
// that alone.
template <typename T, typename Arcs, bool Adds = false>
struct DirectSteps {
  Chains chains;
  Messages<T> messages;
  Arcs arcs;
  int64_t block;
  Span positions;

  constexpr int64_t blocks() const { return ceil_div(chains.states, block); }
  int64_t lines() const { return messages.directions * chains.sequences * blocks(); }
  int64_t width() const { return block == 1 ? arcs.count() : block; }
  int64_t cost() const { return block * (arcs.count() + 1) * (positions.end - positions.begin); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    for_each_step(team, line, [&](const Route<T>& route, int64_t position, Span states) {
      step(team, route, position, states);
    });
  }

  // That of the matrix which leads to `position`.
  C10_DEVICE int64_t step_before(const Route<T>& route, int64_t position) const {
    return route.is_backward ? chains.steps - 1 - position : position - 1;
  }

 protected:
  template <typename Team, typename TakeStep>
  C10_DEVICE void for_each_step(Team& team, int64_t line, const TakeStep& take_step) const {
    const Route<T> route = Route<T>::of(chains, messages, line / blocks());
    const int64_t first = line % blocks() * block;
    const Span states{first, std::min(first + block, chains.states)};
    for (int64_t position = std::max(positions.begin, route.begin);
         position < std::min(positions.end, route.end); ++position) {
      if (position > route.begin) {
        take_step(route, position, states);
      } else if (!Adds) {
        team.for_each(states.end - first, [&](int64_t i) {
          route.messages(position).set(first + i, route.emissions(position)[first + i]);
        });
      }
      team.sync();
    }
  }

  template <typename Team>
  C10_DEVICE void step(Team& team, const Route<T>& route, int64_t position, Span states) const {
    const Store<T> previous = route.messages(position - 1);
    const Store<T> emissions = route.emissions(position);
    const Store<T> next = route.messages(position);
    const auto initial = [=](int64_t state) {
      if constexpr (Adds) {
        return next[state] * emissions[state].inverse();
      } else {
        return T::zero();
      }
    };
    const auto arrive = [=](int64_t state, const T& sum) {
      next.set(state, (sum * emissions[state]).normalised());
    };
    arcs.visit(route.b, step_before(route, position), route.is_backward, [&](const auto& fan) {
      if (Team::kIsSerial || block > 1) {
        const auto round = [&](int64_t k) {
          const auto arc = fan(k);
          return std::pair(arc.states, [=](int64_t state) {
            return previous[arc.other(state)] * arc.weight(state);
          });
        };
        sum_over_rounds(team, states, initial, arcs.count(), round, arrive);
        return;
      }
      const int64_t state = states.begin;
      const T sum =
          T::add(team, arcs.count(), [&](int64_t k) { return through(fan(k), previous, state); });
      if (team.is_leader()) {
        arrive(state, Adds ? sum + initial(state) : sum);
      }
    });
  }
};

// The gradient of the transitions, as Counts gives it.
struct ArcCounts {
  using T = Weight<0>;

  int64_t states;
  CountedRows rows;
  Offsets offsets;
  Messages<T> messages;
  Input transitions;
  const RowScale<T>* scales;
  double largest_exponent;
  Output counts;
};

// A line is a row of a piece's matrix.
struct DirectCounts : ArcCounts {
  int64_t lines() const { return rows.pieces() * states; }
  // Finding a line's piece takes as long as two entries, so a thread takes many.
  int64_t width() const { return std::max(std::min<int64_t>(states, 32), states / 4); }
  int64_t cost() const { return states * (rows.chunk + 1); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const auto piece = rows.at(line / states);
    const int64_t own = line % states;
    const auto round = [&](int64_t index) {
      const int64_t row = piece.first + index * piece.stride;
      const T scale = scales[row].weight;
      const Store<T> forward = messages.at(row).forward;
      const Store<T> backward = messages.at(row + 1).backward;
      return std::pair(Span{0, scale.is_zero() ? 0 : states},
                       [=](int64_t j) { return forward[own] * scale * backward[j]; });
    };
    const int64_t stride = transitions.strides[3];
    const double largest = largest_exponent;
    transitions.visit(piece.b, piece.t, [&]<typename Scalar>(const Scalar* matrix) {
      const Scalar* const scores = matrix + own * transitions.strides[2];
      Scalar* const target = static_cast<Scalar*>(counts.data) + line * states;
      const auto zero = [](int64_t /*j*/) { return T::zero(); };
      sum_over_rounds(team, {0, states}, zero, piece.count, round, [=](int64_t j, const T& sum) {
        const T weight = T::rough({{scores[j * stride]}});
        target[j] = static_cast<Scalar>(
            choose(sum.is_zero() | weight.is_zero(), 0, as_count(sum * weight, largest)));
      });
    });
  }
};

// A line is a piece, so that several bands share a pass over its messages. A term is a probability,
// which needs no exponent. The CPU has its loops in another order.
struct BandCounts : ArcCounts {
  int64_t lines() const { return rows.pieces(); }
  int64_t width() const { return states; }
  int64_t cost() const { return offsets.count * states * (rows.chunk + 1); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    for (int64_t first = 0; first < offsets.count; first += kTogether) {
      team.for_each(states, [&](int64_t i) { count_moves(line, first, i); });
    }
  }

 private:
  static constexpr int kTogether = 3;

  C10_DEVICE void count_moves(int64_t line, int64_t first, int64_t i) const {
    const auto piece = rows.at(line);
    std::array<T, kTogether> weights;
    std::array<int64_t, kTogether> targets;
    std::array<double, kTogether> sums{};
    for (int k = 0; k < kTogether; ++k) {
      targets[k] = first + k < offsets.count ? i + offsets.values[first + k] : -1;
      const bool exists = 0 <= targets[k] && targets[k] < states;
      weights[k] = exists ? T::rough({{transitions(piece.b, piece.t, first + k, i)}}) : T::zero();
      targets[k] = exists ? targets[k] : i;
    }
    // No branch holds up the loads of the next rows.
    const int64_t last = rows.depth * rows.matrices.count() - 1;
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int64_t row = piece.first; row < piece.first + piece.count; ++row) {
      const T scale = scales[row].weight;
      const T from = messages.at(row).forward[i] * scale;
      const Store<T> to = messages.at(std::min(row + 1, last)).backward;
      for (int k = 0; k < kTogether; ++k) {
        const double count = as_count(from * weights[k] * to[targets[k]], largest_exponent);
        sums[k] += choose(scale.is_zero(), 0, count);
      }
    }
    counts.visit([&]<typename Scalar>(Scalar* all) {
      for (int k = 0; k < kTogether; ++k) {
        if (first + k < offsets.count) {
          all[(line * offsets.count + first + k) * states + i] =
              static_cast<Scalar>(weights[k].is_zero() ? 0 : sums[k]);
        }
      }
    });
  }
};

}  // namespace aten_ops::native::chain
