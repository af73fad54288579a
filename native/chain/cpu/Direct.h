#pragma once

#include "native/chain/Direct.h"
#include "native/cpu/Convert.h"
#include "native/cpu/FlushDenormals.h"
#include "native/cpu/Math.h"
#include "native/cpu/SimdTeam.h"

// The direct stages of matrices for their usual cases, in a third to a half of the instructions.
// They leave the other cases to the stage that they wrap.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// Calls body(rows, weights) for runs of `rows` of a matrix, with exp(score) of their `columns` as
// plain numbers. Returns false, at once, if one is too large for a certificate.
template <typename Body>
bool for_plain_weights(const chain::Input& scores, int64_t b, int64_t t, chain::Span rows,
                       chain::Span columns, double* buffer, int64_t room, const Body& body) {
  using V = Vec<double>;
  const int64_t width = columns.end - columns.begin;
  const int64_t pitch = scores.strides[2];
  const int64_t stride = scores.strides[3];
  for (int64_t first = rows.begin; first < rows.end; first += room / width) {
    const int64_t height = std::min(room / width, rows.end - first);
    const int64_t runs = pitch == width * stride ? 1 : height;
    const int64_t length = height * width / runs;
    V are_small = V(0) < V(1);
    scores.visit(b, t, [&](const auto* matrix) {
      for (int64_t run = 0; run < runs; ++run) {
        const auto* const source = matrix + (first + run) * pitch + columns.begin * stride;
        double* const target = buffer + run * length;
        convert_run(source, stride, target, 1, length);
        V(0).store(target + length);
        for (int64_t i = 0; i < length; i += V::size()) {
          // The next rows arrive during the exponentials of these.
          __builtin_prefetch(source + height * pitch + i * stride);
          const V x = V::loadu(target + i);
          are_small = are_small & (x < V(chain::kLargestPlainScore));
          fast_exp(x).store(target + i);
        }
      }
    });
    if (!all_of(are_small)) {
      return false;
    }
    body(chain::Span{first, first + height}, buffer);
  }
  return true;
}

// For a run of rows, which stays in L1. A vector may be written past it.
inline int64_t plain_room(int64_t states) {
  return std::max<int64_t>(states, 2048);
}

// A step as a plain product.
struct PlainSteps : chain::DirectSteps<Weight<0>, chain::DenseArcs<Weight<0>>> {
  using T = Weight<0>;

  void operator()(const SimdTeam& team, int64_t line) const {
    const FlushDenormals flush;
    for_each_step(team, line, [&](const chain::Route<T>& route, int64_t position, chain::Span own) {
      if (!is_certified(team, route, position, own)) {
        step(team, route, position, own);
      }
    });
  }

 private:
  bool is_certified(const SimdTeam& team, const chain::Route<T>& route, int64_t position,
                    chain::Span own) const {
    const int64_t states = chains.states;
    const int64_t count = own.end - own.begin;
    double* const factors = team.scratch(2 * states + plain_room(states) + kLanes<double>);
    double* const sums = factors + states;
    const chain::Store<T> previous = route.messages(position - 1);
    const double top = team.max(states, [=](int64_t i) { return previous[i].exponent; });
    team.cover(0, states, [=](int64_t i) { factors[i] = previous[i].factor(top).value(); });
    std::fill_n(sums, count, 0);
    const auto multiply = [&](chain::Span rows, const double* weights) {
      for (int64_t i = rows.begin; i < rows.end; ++i) {
        if (route.is_backward) {
          const double* const row = weights + (i - rows.begin) * states;
          sums[i - own.begin] = team.sum(states, [=](int64_t j) { return row[j] * factors[j]; });
        } else {
          const double* const row = weights + (i - rows.begin) * count;
          team.for_each(count, [=, x = factors[i]](int64_t j) { sums[j] += x * row[j]; });
        }
      }
    };
    const chain::Span all{0, states};
    if (!for_plain_weights(arcs.scores, route.b, step_before(route, position),
                           route.is_backward ? own : all, route.is_backward ? all : own,
                           sums + states, plain_room(states), multiply) ||
        !std::all_of(sums, sums + count, [](double sum) { return sum >= chain::kLeastPlainSum; })) {
      return false;
    }
    const chain::Store<T> emissions = route.emissions(position) + own.begin;
    const chain::Store<T> next = route.messages(position) + own.begin;
    team.cover(0, count,
               [=](int64_t j) { next.set(j, (T{{{sums[j]}}, top} * emissions[j]).normalised()); });
    return true;
  }
};

// The counts likewise, within the limits of CountFactors. A line is a block of a piece's rows.
struct PlainCounts : chain::ArcCounts {
  static constexpr int64_t kBlock = 64;

  int64_t blocks() const { return ceil_div(states, kBlock); }
  int64_t lines() const { return rows.pieces() * blocks(); }
  int64_t width() const { return states; }
  int64_t cost() const { return states * (rows.chunk + 1) * std::min(states, kBlock); }

  void operator()(const SimdTeam& team, int64_t line) const {
    const int64_t piece = line / blocks();
    const chain::Span own{line % blocks() * kBlock,
                          std::min((line % blocks() + 1) * kBlock, states)};
    if (!is_certified(team, piece, own)) {
      for (int64_t i = own.begin; i < own.end; ++i) {
        chain::DirectCounts{*this}(team, piece * states + i);
      }
    }
  }

 private:
  bool is_certified(const SimdTeam& team, int64_t index, chain::Span own) const {
    constexpr int64_t kMostRows = 64;
    const auto piece = rows.at(index);
    if (piece.count > kMostRows) {
      return false;
    }
    const int64_t size = states;
    double* const sums =
        team.scratch((1 + 2 * piece.count) * size + plain_room(size) + kLanes<double>);
    double* end = sums + size;
    for (int64_t each = 0; each < piece.count; ++each) {
      const int64_t row = piece.first + each * piece.stride;
      if (!scales[row].weight.is_zero()) {
        if (!chain::write_count_factors(team, size, messages.at(row), scales[row].weight, end,
                                        end + size, 0)) {
          return false;
        }
        end += 2 * size;
      }
    }
    const auto weigh = [&](int64_t i, double* row) {
      std::fill_n(sums, size, 0);
      for (const double* left = sums + size; left < end; left += 2 * size) {
        team.for_each(size, [=, x = left[i]](int64_t j) { sums[j] += x * left[size + j]; });
      }
      team.for_each(size, [=](int64_t j) { row[j] = choose(row[j] == 0, 0, row[j] * sums[j]); });
    };
    const auto write = [&](chain::Span some, double* weights) {
      {
        // Not while they are rounded: counts that are denormal in float32 add up over the pieces.
        const FlushDenormals flush;
        for (int64_t i = some.begin; i < some.end; ++i) {
          weigh(i, weights + (i - some.begin) * size);
        }
      }
      for (int64_t i = some.begin; i < some.end; ++i, weights += size) {
        counts.write_row(team, index * size + i, size, [=](int64_t j) { return weights[j]; });
      }
    };
    return for_plain_weights(transitions, piece.b, piece.t, own, {0, size}, end, plain_room(size),
                             write);
  }
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
