#pragma once

#include "native/chain/Direct.h"
#include "native/cpu/SimdTeam.h"

// The direct stages of bands, with loops that suit a CPU.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// A packed weight, n + mantissa - 1, has the digits of the double mantissa * 2^n in another place.
// Shifts convert between the two, with 41 bits of the mantissa, in a fraction of the instructions
// that decoding takes.
namespace packed {

inline constexpr int kShift = 11;
inline constexpr double kBase = 1 << kShift;
inline constexpr double kBias = 1023;

// For n up to 1023. It is 0 below the normal range and for NaN, which the difference of two zeros
// is.
inline double to_plain(double weight) {
  const double biased = choose(weight > 1 - kBias, weight, -kBias) + (kBase + kBias);
  return std::bit_cast<double>(std::bit_cast<uint64_t>(biased) << kShift);
}

// It is finite for 0 and NaN too.
inline double from_plain(double value) {
  const uint64_t digits = std::bit_cast<uint64_t>(std::fabs(value)) >> kShift;
  return std::bit_cast<double>(digits | std::bit_cast<uint64_t>(kBase)) - (kBase + kBias);
}

}  // namespace packed

// Where a state has all of two or three bands, their terms meet in registers.
struct FewBandSteps : chain::DirectSteps<Weight<0>, chain::BandArcs<Weight<0>>> {
  using T = Weight<0>;
  using Stored = chain::Store<T>;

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
  template <int Bands, typename Term, typename Combine>
  static double fold(const Term& term, const Combine& combine) {
    if constexpr (Bands == 1) {
      return term(0);
    } else {
      return combine(fold<Bands - 1>(term, combine), term(Bands - 1));
    }
  }

  template <int Bands>
  chain::Span step_inside(const SimdTeam& team, const chain::Route<T>& route, int64_t position,
                          chain::Span own) const {
    std::array<Stored, Bands> sources;
    std::array<Stored, Bands> weights;
    arcs.visit(route.b, 0, route.is_backward, [&](const auto& fan) {
      unrolled<Bands>([&](auto k) {
        const auto arc = fan(k);
        own.begin = std::clamp(arc.states.begin, own.begin, own.end);
        own.end = std::clamp(arc.states.end, own.begin, own.end);
        sources[k] = route.messages(position - 1) + arc.distance;
        weights[k] = {arc.weights.data, arc.weights.plane, false};
      });
    });
    const Stored emissions = route.emissions(position);
    const Stored next = route.messages(position);
    const auto higher = [](double a, double b) { return choose(a > b, a, b); };
    if (!next.is_packed) {
      team.cover(own.begin, own.end, [=](int64_t j) {
        const auto term = [=](int k) { return sources[k][j] * weights[k][j]; };
        const double top = fold<Bands>([=](int k) { return term(k).exponent; }, higher);
        const auto factor = [=](int k) { return term(k).factor(top).value(); };
        next.set(j, (T{{{fold<Bands>(factor, std::plus())}}, top} * emissions[j]).normalised());
      });
      return own;
    }
    team.cover(own.begin, own.end, [=](int64_t j) {
      const auto shifted = [=](int k) {
        return sources[k].data[j] + weights[k][j].exponent / kOctave;
      };
      const double top = std::floor(fold<Bands>(shifted, higher));
      const auto factor = [=](int k) {
        return packed::to_plain(shifted(k) - top) * weights[k][j].mantissa.value();
      };
      const double emission = emissions.data[j];
      const double whole = std::floor(emission);
      const double sum = fold<Bands>(factor, std::plus()) * packed::to_plain(emission - whole);
      const double any_nan = fold<Bands>(shifted, std::plus()) + emission + sum;
      next.data[j] = choose(std::isnan(any_nan), any_nan, (top + whole) + packed::from_plain(sum));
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
    // The bands take turns on a block, so that it stays in L1 while the next one arrives.
    constexpr int64_t kBlock = 128;
    for (int64_t row = piece.first; row < piece.first + piece.count; ++row) {
      const T scale = scales[row].weight;
      for (int64_t block = 0; block < states && !scale.is_zero(); block += kBlock) {
        const chain::Store<T> from = messages.at(row).forward;
        const chain::Store<T> to = messages.at(row + 1).backward;
        for (int64_t i = block + kBlock; i < std::min(block + 2 * kBlock, states); i += 8) {
          __builtin_prefetch(from.data + i);
          __builtin_prefetch(to.data + i);
        }
        for (int64_t k = 0; k < offsets.count; ++k) {
          const chain::Span own = chain::Offsets::reaching(offsets.values[k], states);
          const int64_t begin = std::max(own.begin, block);
          const int64_t first = k * states + begin;
          add_counts(team, std::min(own.end, block + kBlock) - begin, from + begin,
                     to + (begin + offsets.values[k]), weights + first, scale, sums + first);
        }
      }
    }
    counts.write_row(team, line, size,
                     [=](int64_t i) { return choose(weights[i].is_zero(), 0, sums[i]); });
  }

 private:
  void add_counts(const SimdTeam& team, int64_t count, chain::Store<T> from, chain::Store<T> to,
                  chain::Store<T> weights, T scale, double* sums) const {
    if (!from.is_packed) {
      team.for_each(count, [=, largest = largest_exponent](int64_t i) {
        sums[i] += chain::as_count(from[i] * scale * to[i] * weights[i], largest);
      });
      return;
    }
    // A NaN among the messages has made the scale NaN too.
    const double largest = std::min(largest_exponent / kOctave + 1, packed::kBias);
    team.for_each(count, [=](int64_t i) {
      const T factor = scale * weights[i];
      const double whole = std::floor(from.data[i]);
      const double rest = (whole + factor.exponent / kOctave) + to.data[i];
      sums[i] += packed::to_plain(from.data[i] - whole) * factor.mantissa.value() *
                 packed::to_plain(choose(rest > largest, largest, rest));
    });
  }
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
