#pragma once

#include "native/chain/Messages.h"
#include "native/core/Team.h"

namespace aten_ops::native::chain {

// Matrices of transitions, prepared for the recursion: those of the forward direction, and then
// those of the backward one, which are transposed and in reverse order of steps.
template <typename S>
struct Tables {
  using T = typename S::Value;

  int64_t states = 0;
  double* factors = nullptr;
  int64_t plane = 0;
  typename S::Scaling scaling;

  C10_DEVICE Tables at(int64_t matrix) const {
    return {states, factors + matrix * states * states, plane, scaling.at(matrix, states)};
  }

  C10_DEVICE typename T::Factor factor(int64_t i, int64_t j) const {
    return T::Factor::load(factors + i * states + j, plane);
  }

  // The sum over i of x(i) times the factor from i to j.
  template <typename Factors>
  C10_DEVICE typename T::Sum column_sum(const Factors& x, int64_t j) const {
    // Several loads at once hide each other's latency.
    constexpr int kUnroll = 8 >> T::kOrder;
    typename T::Sum sum = T::term(x(0), factor(0, j));
    int i = 1;
    for (; i + kUnroll <= states; i += kUnroll) {
      std::array<typename T::Factor, kUnroll> column;
      for (int k = 0; k < kUnroll; ++k) {
        column[k] = factor(i + k, j);
      }
      for (int k = 0; k < kUnroll; ++k) {
        sum = sum + T::term(x(i + k), column[k]);
      }
    }
    for (; i < states; ++i) {
      sum = sum + T::term(x(i), factor(i, j));
    }
    return sum;
  }
};

// A line is a column.
template <typename S>
struct ReadTransitions {
  using T = typename S::Value;

  Field<T::kOrder> scores;
  Matrices matrices;
  int directions;
  Tables<S> tables;

  int64_t lines() const { return directions * matrices.count() * tables.states; }
  int64_t width() const { return tables.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t line) const {
    const int64_t states = tables.states;
    const int64_t j = line % states;
    const int64_t matrix = line / states;
    const bool is_backward = matrix >= matrices.count();
    const int64_t b = matrix % matrices.count() / matrices.steps;
    const int64_t t = matrix % matrices.steps;
    const auto score = [&](int64_t i) {
      return is_backward ? scores(b, matrices.steps - 1 - t, j, i) : scores(b, t, i, j);
    };
    const Tables<S> table = tables.at(matrix);
    const double shift = table.scaling.scale_column(team, states, j, score);
    team.for_each(states, [&](int64_t i) {
      const T weight = T::of(score(i));
      weight.factor(shift).store(table.factors + i * states + j, table.plane);
      table.scaling.keep(i * states + j, weight);
    });
  }
};

}  // namespace aten_ops::native::chain
