#pragma once

#include "native/chain/Direct.h"
#include "native/cpu/Convert.h"
#include "native/cpu/FlushDenormals.h"
#include "native/cpu/Math.h"
#include "native/cpu/SimdTeam.h"

// The direct stages for their usual cases, in a third to a half of the instructions. They leave the
// other cases to the stage that they wrap.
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
    scores.visit(b, t, [&](const auto* matrix) {
      for (int64_t run = 0; run < runs; ++run) {
        convert_run(matrix + (first + run) * pitch + columns.begin * stride, stride,
                    buffer + run * length, 1, length);
      }
    });
    V(0).store(buffer + height * width);
    V are_small = V(0) < V(1);
    for (int64_t i = 0; i < height * width; i += V::size()) {
      const V x = V::loadu(buffer + i);
      are_small = are_small & (x < V(chain::kLargestPlainScore));
      fast_exp(x).store(buffer + i);
    }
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
    const FlushDenormals flush;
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
    const auto write = [&](chain::Span some, const double* weights) {
      for (int64_t i = some.begin; i < some.end; ++i, weights += size) {
        std::fill_n(sums, size, 0);
        for (const double* left = sums + size; left < end; left += 2 * size) {
          team.for_each(size, [=, x = left[i]](int64_t j) { sums[j] += x * left[size + j]; });
        }
        counts.write_row(team, index * size + i, size, [=](int64_t j) {
          return choose(weights[j] == 0, 0, weights[j] * sums[j]);
        });
      }
    };
    return for_plain_weights(transitions, piece.b, piece.t, own, {0, size}, end, plain_room(size),
                             write);
  }
};

// Where a state has all of two or three bands, their terms meet in registers.
struct FewBandSteps : chain::DirectSteps<Weight<0>, chain::BandArcs<Weight<0>>> {
  using T = Weight<0>;

  void operator()(const SimdTeam& team, int64_t line) const {
    for_each_step(team, line, [&](const chain::Route<T>& route, int64_t position, chain::Span own) {
      chain::Span done{own.end, own.end};
      if (arcs.count() == 2) {
        done = step_inside<2>(team, route, position, own);
      } else if (arcs.count() == 3) {
        done = step_inside<3>(team, route, position, own);
      }
      for (const chain::Span edge : {chain::Span{own.begin, done.begin}, {done.end, own.end}}) {
        step(team, route, position, edge);
      }
    });
  }

 private:
  template <int Bands>
  chain::Span step_inside(const SimdTeam& team, const chain::Route<T>& route, int64_t position,
                          chain::Span own) const {
    std::array<chain::Store<T>, Bands> sources;
    std::array<chain::Store<T>, Bands> weights;
    arcs.visit(route.b, 0, route.is_backward, [&](const auto& fan) {
      unrolled<Bands>([&](auto k) {
        const auto arc = fan(k);
        own.begin = std::clamp(arc.states.begin, own.begin, own.end);
        own.end = std::clamp(arc.states.end, own.begin, own.end);
        sources[k] = route.messages(position - 1) + arc.distance;
        weights[k] = {arc.weights.data, arc.weights.plane, false};
      });
    });
    const chain::Store<T> emissions = route.emissions(position);
    const chain::Store<T> next = route.messages(position);
    team.cover(own.begin, own.end, [=](int64_t j) {
      const auto term = [=](int k) { return sources[k][j] * weights[k][j]; };
      const auto higher = [](double a, double b) { return choose(a > b, a, b); };
      double top = higher(term(0).exponent, term(1).exponent);
      if constexpr (Bands == 3) {
        top = higher(top, term(2).exponent);
      }
      double sum = term(0).factor(top).value() + term(1).factor(top).value();
      if constexpr (Bands == 3) {
        sum += term(2).factor(top).value();
      }
      next.set(j, (T{{{sum}}, top} * emissions[j]).normalised());
    });
    return own;
  }
};

// The vectors run along a row, and the sums wait in memory.
struct RowBandCounts : chain::BandCounts {
  void operator()(const SimdTeam& team, int64_t line) const {
    const auto piece = rows.at(line);
    const int64_t size = offsets.count * states;
    double* const sums = team.scratch((1 + chain::Store<T>::kWords) * size);
    const chain::Store<T> weights{sums + size, size, false};
    for (int64_t k = 0; k < offsets.count; ++k) {
      team.for_each(states, [&](int64_t i) { sums[i] = transitions(piece.b, piece.t, k, i); });
      team.cover(0, states,
                 [&](int64_t i) { (weights + k * states).set(i, T::rough({{sums[i]}})); });
    }
    std::fill_n(sums, size, 0);
    for (int64_t row = piece.first; row < piece.first + piece.count; ++row) {
      const T scale = scales[row].weight;
      for (int64_t k = 0; k < offsets.count && !scale.is_zero(); ++k) {
        const chain::Span own = chain::Offsets::reaching(offsets.values[k], states);
        const chain::Store<T> from = messages.at(row).forward + own.begin;
        const chain::Store<T> to = messages.at(row + 1).backward + (own.begin + offsets.values[k]);
        const int64_t first = k * states + own.begin;
        team.for_each(own.end - own.begin, [=, largest = largest_exponent](int64_t i) {
          sums[first + i] += as_count(from[i] * scale * to[i] * weights[first + i], largest);
        });
      }
    }
    counts.write_row(team, line, size,
                     [=](int64_t i) { return choose(weights[i].is_zero(), 0, sums[i]); });
  }
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
