#pragma once

#include <algorithm>

#include "native/chain/Views.h"

namespace aten_ops::native::chain {

// Weights or best scores in memory. Each word has a plane, unless they are packed into one.
template <typename T>
struct Store {
  using Words = typename T::Words;
  static constexpr int kWords = std::tuple_size_v<Words>;

  double* data = nullptr;
  int64_t plane = 0;
  bool is_packed = false;

  static constexpr int planes(bool packed) { return packed ? 1 : kWords; }

  template <typename Memory>
  static Store allocate(Memory& memory, int64_t count, bool packed) {
    return {memory.template allocate<double>(planes(packed) * count), count, packed};
  }

  C10_DEVICE Store operator+(int64_t offset) const { return {data + offset, plane, is_packed}; }

  // Packed words share a place, and the first is written last. That spares the loops a branch.
  C10_DEVICE int64_t word_stride() const { return plane & (int64_t{is_packed} - 1); }

  C10_DEVICE void set(int64_t index, const T& value) const {
    const Words words = value.encode(is_packed);
    for (int word = kWords - 1; word >= 0; --word) {
      data[index + word * word_stride()] = words[word];
    }
  }

  C10_DEVICE Words fetch(int64_t index) const {
    Words words;
    for (int word = 0; word < kWords; ++word) {
      words[word] = data[index + word * word_stride()];
    }
    return words;
  }

  C10_DEVICE T operator[](int64_t index) const { return T::decode(fetch(index), is_packed); }
};

// A function that gives value(j) for j below `count`. A team with scratch memory computes each
// once.
template <typename Team, typename Value>
C10_DEVICE auto remembered([[maybe_unused]] Team& team, [[maybe_unused]] int64_t count,
                           const Value& value) {
  if constexpr (Team::kIsSerial) {
    using Values = Store<decltype(value(0))>;
    const Values values{team.scratch(Values::kWords * count), count, false};
    team.cover(0, count, [&](int64_t j) { values.set(j, value(j)); });
    return [values](int64_t j) { return values[j]; };
  } else {
    return value;
  }
}

// For each row and state: the emission's weight, that of all paths from the first step to there,
// and that of all paths from there to the last. Both include the emission.
template <typename T>
struct Messages {
  Store<T> emissions;
  Store<T> forward;
  Store<T> backward;  // absent if there is one direction
  int directions = 1;
  int64_t pitch = 0;  // from row to row

  C10_DEVICE Messages at(int64_t row) const {
    const int64_t offset = row * pitch;
    return {emissions + offset, forward + offset, directions == 2 ? backward + offset : backward,
            directions, pitch};
  }

  // The weight of all paths through state j of the first row.
  C10_DEVICE T joint(int64_t j) const { return forward[j] * backward[j] * emissions[j].inverse(); }

  template <typename Team>
  C10_DEVICE T forward_total(Team& team, int64_t states, int64_t row) const {
    const Store<T> last = at(row).forward;
    return T::add(team, states, [&](int64_t j) { return last[j]; });
  }
};

// A row that is not padding: step t of sequence b, which has `length` steps.
struct RowPlace {
  int64_t row, b, t, length;
};

// Fills in the emissions of the messages, each row less a shift of its own. Padding gets zeros.
template <typename S>
struct ReadEmissions {
  using T = typename S::Value;

  Chains chains;
  StateScores<T::kOrder> scores;
  Messages<T> messages;
  double* shifts;

  int64_t lines() const { return chains.rows(); }
  int64_t width() const { return chains.states; }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t row) const {
    const int64_t b = row / chains.steps;
    const int64_t t = row % chains.steps;
    const int64_t length = chains.length(b);
    const Store<T> target = messages.at(row).emissions;
    if (t >= length) {
      team.for_each(messages.pitch, [&](int64_t i) { target.data[i] = 0; });
    } else {
      const double shift = S::read_emissions(team, *this, {row, b, t, length}, target);
      if (team.is_leader()) {
        shifts[row] = shift;
      }
    }
  }
};

// The log-partition of each sequence, its derivative along all directions, or its best score.
template <typename T>
struct Total {
  Chains chains;
  Messages<T> messages;
  const double* shifts;
  Output result;

  int64_t lines() const { return chains.sequences; }
  int64_t width() const { return std::max(chains.states, chains.steps); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t b) const {
    const int64_t first = b * chains.steps;
    const int64_t length = chains.length(b);
    const T total =
        length > 0 ? messages.forward_total(team, chains.states, first + length - 1) : T::one();
    if constexpr (T::kOrder == 0) {
      // A weight's shifts are whole octaves, whose sum is exact at any length.
      const double shift = team.sum(length, [&](int64_t t) { return shifts[first + t]; });
      result.write_one(team, b, (total * T::of_shift(shift)).log());
    } else {
      const double m = total.mantissa.value();
      result.write_one(team, b, m == 0 ? 0 : total.mantissa.through(0, 1 / m, -1 / (m * m)).last());
    }
  }
};

}  // namespace aten_ops::native::chain
