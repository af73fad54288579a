#pragma once

#include "native/core/Rows.h"
#include "native/cpu/Fold.h"

// A row operator is a functor that derives from RowOp and has:
//
//   State                            what a part of a row reduces to, as vectors
//   State reduce(slice, lanes)
//   static State merge(parts)        of the States of a row's parts
//   void write(slice, state, lanes)  if it has a result per element, or else
//   void store(state, lanes)
//
// An operator that sets kWritesLate to false writes the row within reduce, so that a split row is
// read once. Besides store, it has mend(state, lanes), to correct what the parts of such a row
// wrote.
//
// A slice is a part of one row, or of one row per lane, and `lanes` tells which rows. Either way,
// a reduction leaves in each lane the result for that lane's row. With j an element's index in the
// part, and x... its value in each input:
//
//   slice.max(term)       of term(j, x...); at least the lowest finite value
//   slice.sum(term)       of term(j, x...)
//   slice.map(value)      writes value(j, x...) to the output
//   slice.origin          the index in the row at which the part starts
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// `Output` is void if the result is one value a row.
template <typename Input, typename Output, int Inputs = 1>
struct RowOp {
  static constexpr bool kWritesRow = !std::is_void_v<Output>;
  static constexpr bool kWritesLate = kWritesRow;
  using input_t = Input;
  using output_t = std::conditional_t<kWritesRow, Output, Input>;
  using opmath_t = at::opmath_type<Input>;
  static constexpr int kInputs = Inputs;
  // Below this many vectors, reducing across the lanes of each row costs more than transposing.
  static constexpr int64_t kMinVectorsAlong = 2;
};

// For operators whose State is a plain sum.
template <typename T>
struct MergeBySum {
  using State = Vec<T>;

  template <typename Parts>
  static State merge(const Parts& parts) {
    return parts.sum([](const State& part) { return part; });
  }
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
  Vec<T> sum(const Term& term) const {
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

  // Calls use(row, value) for each row, in order.
  template <typename Use>
  void scatter(const Vec<T>& vector, Use use) const {
    std::array<T, kLanes<T>> values;
    vector.store(values.data());
    for (int64_t lane = 0; lane < count; ++lane) {
      use(row(lane), values[lane]);
    }
  }
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
