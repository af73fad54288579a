#pragma once

#include "native/core/RowOp.h"
#include "native/cpu/Fold.h"

// What the CPU hands a row operator (see core/RowOp.h), besides a Slice.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// A slice's reductions leave in each lane the result for that lane's row, so no work is left here.
struct ThreadTeam {
  template <typename V, typename Combine>
  V reduce(const V& value, const Combine& /*combine*/) const {
    return value;
  }

  static bool any(bool flag) { return flag; }
};

// The States of a row's parts.
template <typename State, typename T>
struct Parts {
  const State* states;
  int64_t count;
  int64_t stride;

  const State& operator[](int64_t part) const { return states[part * stride]; }

  template <typename Term>
  Vec<T> max(const Term& term) const {
    return fold(count, -kLargest<T>, [&](int64_t i) { return term((*this)[i]); }, Max{});
  }

  template <typename Term>
  auto sum(const Term& term) const {
    return fold(count, T(0), [&](int64_t i) { return term((*this)[i]); }, Plus{});
  }
};

// Evenly spaced rows.
struct Line {
  Row first;
  PerOperand<int64_t> strides;  // in bytes
  int64_t count;

  Row row(int64_t index) const {
    Row result = first;
    for (int i = 0; i < kMaxOperands; ++i) {
      result.data[i] += index * strides[i];
    }
    return result;
  }

  // At most `limit` rows, from row `index` on.
  Line take(int64_t index, int64_t limit) const {
    return {row(index), strides, std::min(limit, count - index)};
  }
};

// The rows of a slice's lanes: one each, or one in all lanes.
template <typename T>
struct Lanes : Line {
  // The vector of value(row).
  template <typename Value>
  Vec<T> gather(const Value& value) const {
    if (count == 1) {
      return Vec<T>(static_cast<T>(value(first)));
    }
    std::array<T, kLanes<T>> values{};
    for (int64_t lane = 0; lane < count; ++lane) {
      values[lane] = static_cast<T>(value(row(lane)));
    }
    return Vec<T>::loadu(values.data());
  }

  // Indices inside a part are exact in T, and those outside it stay outside when they round.
  template <typename Pair>
  auto gather_indexed(const Pair& pair) const {
    // Along a row, the compiler knows that there is at most one, but not that there is one.
    if (count <= 1) {
      const auto [value, index] = pair(first);
      const auto everywhere = [](auto each) { return Vec<T>(static_cast<T>(each)); };
      return std::pair(componentwise(everywhere, value), everywhere(index));
    }
    using Value = decltype(pair(first).first);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a Value is one T, or an array of them
    std::array<std::array<T, kLanes<T>>, sizeof(Value) / sizeof(T)> values{};
    std::array<T, kLanes<T>> indices{};
    for (int64_t lane = 0; lane < count; ++lane) {
      const auto [value, index] = pair(row(lane));
      size_t next = 0;
      componentwise([&](T each) { return values[next++][lane] = each; }, value);
      indices[lane] = static_cast<T>(index);
    }
    size_t next = 0;
    const auto load = [&](T /*any*/) { return Vec<T>::loadu(values[next++].data()); };
    return std::pair(componentwise(load, Value{}), Vec<T>::loadu(indices.data()));
  }

  // Calls use(row, values...) for each row, in order.
  template <typename Use, typename... Vectors>
  void scatter(const Use& use, const Vectors&... vectors) const {
    [&](const auto&... values) {
      for (int64_t lane = 0; lane < count; ++lane) {
        use(row(lane), values[lane]...);
      }
    }(lanes_of(vectors)...);
  }
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
