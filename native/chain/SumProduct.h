#pragma once

#include <c10/core/ScalarType.h>

#include "native/chain/Sweeps.h"
#include "native/core/CertifiedSum.h"
#include "native/core/Math.h"

namespace aten_ops::native::chain {

// What is known of the transitions into one state.
struct alignas(16) ColumnScale {
  double exponent;  // the largest
  int begin, end;   // the range of those that are not impossible
};

// The semiring of the log-partition, with derivatives along `Order` directions. See Sweeps.h. A
// step multiplies factors, which are weights over a power of two that a vector or a column shares.
// A sum so small that underflow may have cost it its accuracy is redone with each term's own
// exponent.
template <int Order>
struct SumProduct {
  using Value = Weight<Order>;
  using Sum = typename Value::Sum;

  struct Scaling {
    Store<Value> weights;
    ColumnScale* columns = nullptr;
    double least_sum = 0;  // that is certified

    C10_DEVICE Scaling at(int64_t matrix, int64_t states) const {
      return {weights + matrix * states * states, columns + matrix * states, least_sum};
    }

    C10_DEVICE ColumnScale column(int64_t j) const { return columns[j]; }
    C10_DEVICE void keep(int64_t index, const Value& weight) const { weights.set(index, weight); }

    // Returns the exponent of column j, whose entries are score(i).
    template <typename Team, typename Score>
    C10_DEVICE double scale_column(Team& team, int64_t states, int64_t j,
                                   const Score& score) const {
      const auto last_possible = [&](double sign) {
        return team.max(states, [&](int64_t i) {
          return score(i).value() == -kInfinity<double> ? -kInfinity<double> : sign * i;
        });
      };
      const double first = -last_possible(-1);
      const double last = last_possible(1);
      const double shift =
          Value::exponent_of(team.max(states, [&](int64_t i) { return score(i).value(); }));
      if (team.is_leader()) {
        columns[j] = last < 0
                         ? ColumnScale{shift, 0, 0}
                         : ColumnScale{shift, static_cast<int>(first), static_cast<int>(last) + 1};
      }
      return shift;
    }
  };

  // Results in float32 need less than a packed weight holds. Derivatives are never packed.
  static bool packs(c10::ScalarType dtype) { return Order == 0 && dtype != c10::kDouble; }
  static constexpr bool kPacksEmissions = false;

  template <typename Memory>
  static Scaling new_scaling(Memory& memory, int64_t columns, int64_t states, bool is_packed) {
    return {Store<Value>::allocate(memory, columns * states, is_packed),
            memory.template allocate<ColumnScale>(columns),
            least_certified_sum<double>({1, states, 1})};
  }

  // The weights are over 2^shift, where a row's shift is its largest exponent.
  template <typename Team>
  static C10_DEVICE double read_emissions(Team& team, const ReadEmissions<SumProduct>& stage,
                                          const RowPlace at, const Store<Value> target) {
    const int64_t states = stage.chains.states;
    // The scores wait in their weights' places, so that the costly loops read dense memory.
    stage.scores.copy(team, at.b, at.t, at.length, states, target.data, target.plane);
    const double top = team.max(states, [&](int64_t j) { return target.data[j]; });
    const double shift =
        top > -kInfinity<double> && top < kLargestScore ? Value::exponent_of(top) : 0;
    team.for_each(states, [&](int64_t j) {
      const Value weight = Value::of(Value::Factor::load(target.data + j, target.plane));
      target.set(j, {weight.mantissa, weight.exponent - shift});
    });
    // Unlike packed weights, these are precise enough to show the rounding of a large score.
    if (!target.is_packed && (at.t == 0 || at.t == at.length - 1)) {
      team.for_each(states, [&](int64_t j) {
        const double lost = stage.scores.rounding(at.b, at.t, at.length, j);
        const Value weight = target[j];
        if (std::fabs(lost) < 0.25 && weight.mantissa.value() > 0) {
          const Value corrected{weight.mantissa * detail::exp_series(lost), weight.exponent};
          target.set(j, corrected.normalised());
        }
      });
    }
    return shift;
  }

  template <typename Team>
  static C10_DEVICE double shift_of(Team& team, int64_t states, const Store<Value> previous) {
    return team.max(states, [&](int64_t i) { return previous[i].exponent; });
  }

  static C10_DEVICE void keep_sum(const StepProduct<SumProduct>& product, int64_t j,
                                  const Sum& sum) {
    sum.store(product.sums + j, product.plane);
  }

  template <typename Team>
  static C10_DEVICE void finish_step(Team& team, const StepProduct<SumProduct>& product,
                                     const Tables<SumProduct> table, const Store<Value> previous,
                                     const Store<Value> emissions, const Store<Value> next) {
    const ColumnScale* const columns = table.scaling.columns;
    const double top = *product.shift;
    const auto sum = [&](int64_t j) { return Sum::load(product.sums + j, product.plane); };
    const double any_uncertified = team.max(table.states, [&](int64_t j) {
      const Value emission = emissions[j];
      next.set(j, (Value{sum(j), top + columns[j].exponent} * emission).normalised());
      return choose(is_uncertified(table, sum(j), emission), 1, 0);
    });
    team.for_each(any_uncertified > 0 ? table.states : 0, [&](int64_t j) {
      if (is_uncertified(table, sum(j), emissions[j])) {
        next.set(j, (direct_sum(table, previous, columns[j], j) * emissions[j]).normalised());
      }
    });
  }

  // Leaves a thread's message in `slot`, for direct sums, and returns the team's shift.
  template <typename Team>
  static C10_DEVICE double share(Team& team, const Value& message, Value* slot) {
    *slot = message;
    return team.reduce(message.exponent, Max{});
  }

  // The next message of state j, from its sum of products of factors.
  static C10_DEVICE Value advance(const Tables<SumProduct>& table, const ColumnScale& column, int j,
                                  const Sum& sum, double shift, const Value* previous,
                                  const Value& emission) {
    Value arriving{sum, shift + column.exponent};
    if (is_uncertified(table, sum, emission)) {
      arriving = direct_sum(table, previous, column, j);
    }
    return (arriving * emission).normalised();
  }

 private:
  static C10_DEVICE bool is_uncertified(const Tables<SumProduct>& table, const Sum& sum,
                                        const Value& emission) {
    return (sum.value() < table.scaling.least_sum) & !emission.is_zero();
  }

  // The sum over i of previous[i] times the transition from i to j.
  template <typename Previous>
  static C10_DEVICE Value direct_sum(const Tables<SumProduct>& table, const Previous& previous,
                                     const ColumnScale& column, int64_t j) {
    const SerialTeam serial;
    const int64_t begin = column.begin;
    return Value::add(serial, column.end - begin, [&](int64_t i) {
      return previous[begin + i] * table.scaling.weights[(begin + i) * table.states + j];
    });
  }
};

}  // namespace aten_ops::native::chain
