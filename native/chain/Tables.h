#pragma once

#include "native/chain/Messages.h"
#include "native/core/Team.h"

namespace aten_ops::native::chain {

// What is known of the transitions into one state.
struct alignas(16) Column {
  double exponent;  // the largest
  int begin, end;   // the range of those that are not impossible
};

// Matrices of transitions, prepared for the recursion: those of the forward direction, and then
// those of the backward one, which are transposed and in reverse order of steps.
template <typename T>
struct Tables {
  int64_t states = 0;
  double* factors = nullptr;  // the weights over their column's power of two
  int64_t plane = 0;
  Store<T> weights;  // absent for best scores, as are the columns
  Column* columns = nullptr;
  double least_sum = 0;  // that the certificate accepts

  C10_DEVICE Tables at(int64_t matrix) const {
    Tables rest = *this;
    rest.factors += matrix * states * states;
    if constexpr (!kIsBest<T>) {
      rest.weights = weights + matrix * states * states;
      rest.columns += matrix * states;
    }
    return rest;
  }

  C10_DEVICE typename T::Factor factor(int64_t i, int64_t j) const {
    return T::Factor::load(factors + i * states + j, plane);
  }

  // The sum over i of x(i) times the factor from i to j.
  template <typename Factors>
  C10_DEVICE typename T::Sum column_sum(const Factors& x, int64_t j) const {
    // Several loads at once hide each other's latency.
    constexpr int kUnroll = 8 >> T::kOrder;
    typename T::Sum sum = T::term(x(0), factor(0, j), 0);
    int i = 1;
    for (; i + kUnroll <= states; i += kUnroll) {
      std::array<typename T::Factor, kUnroll> column;
      for (int k = 0; k < kUnroll; ++k) {
        column[k] = factor(i + k, j);
      }
      for (int k = 0; k < kUnroll; ++k) {
        sum = sum + T::term(x(i + k), column[k], i + k);
      }
    }
    for (; i < states; ++i) {
      sum = sum + T::term(x(i), factor(i, j), i);
    }
    return sum;
  }

  // Whether underflow may have cost a sum of products of factors its accuracy.
  C10_DEVICE bool is_doubtful(const typename T::Sum& sum, const T& emission) const {
    return (sum.value() < least_sum) & !emission.is_zero();
  }

  // The sum over i of previous[i] times the transition from i to j, each term at its own exponent.
  template <typename Previous>
  C10_DEVICE T direct_sum(const Previous& previous, const Column& column, int64_t j) const {
    const Alone alone;
    const int64_t begin = column.begin;
    return T::add(alone, column.end - begin, [&](int64_t i) {
      return previous[begin + i] * weights[(begin + i) * states + j];
    });
  }
};

// A line is a column.
template <typename T>
struct ReadTransitions {
  Field<T::kOrder> scores;
  Matrices matrices;
  int directions;
  Tables<T> tables;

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
    const Tables<T> table = tables.at(matrix);

    double shift = 0;
    if constexpr (!kIsBest<T>) {
      const auto last_possible = [&](double sign) {
        return team.max(states, [&](int64_t i) {
          return score(i).value() == -kInfinity<double> ? -kInfinity<double> : sign * i;
        });
      };
      const double first = -last_possible(-1);
      const double last = last_possible(1);
      shift = T::exponent_of(team.max(states, [&](int64_t i) { return score(i).value(); }));
      if (team.is_leader()) {
        table.columns[j] = last < 0
                               ? Column{shift, 0, 0}
                               : Column{shift, static_cast<int>(first), static_cast<int>(last) + 1};
      }
    }
    team.for_each(states, [&](int64_t i) {
      const T weight = T::of(score(i));
      weight.factor(shift).store(table.factors + i * states + j, table.plane);
      if constexpr (!kIsBest<T>) {
        table.weights.set(i * states + j, weight);
      }
    });
  }
};

}  // namespace aten_ops::native::chain
