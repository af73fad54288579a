#pragma once

#include "dispatch/Stub.h"
#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/core/PlanLog.h"
#include "native/cpu/rows/Lanes.h"
#include "native/losses/Hinges.h"

// The sum or mean of the margin losses of rows with few classes.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// A slice of one row that fits `Vectors` vectors, which can all be read. Its sums stay in their
// lanes.
template <typename T, int Vectors>
struct ShortRow {
  using V = Vec<T>;

  const T* scores;
  V length;

  template <typename Term>
  V sum(const Term& term) const {
    const auto from = [&](int start) {
      const V j = V::arange(T(0), T(1)) + V(static_cast<T>(start));
      return term(j, V::loadu(scores + start)) & (j < length);
    };
    return Vectors == 1 ? from(0) : from(0) + from(kLanes<T>);
  }
};

// The weighted hinges of a vector of rows, spread over the lanes in no order. `scores` are theirs.
template <int Vectors, typename T, typename Flag>
[[gnu::flatten, gnu::noinline]] Vec<T> sum_of_rows(const Margin<StaticDtype<T>> margin,
                                                   const Lanes<T> rows, const T* scores,
                                                   Flag is_squared) {
  Hinges<Vec<T>> hinges(margin, rows, 0);
  Vec<T> weights = margin.has_weight()
                       ? rows.gather([&](const Row& row) { return margin.weight(row); })
                       : Vec<T>(1);
  Vec<T> total(0);
  for (int64_t lane = 0; lane < rows.count; ++lane) {
    const auto pick = [=](const Vec<T>& all) {
      return Vec<T>(reinterpret_cast<const T*>(&all)[lane]);
    };
    const ShortRow<T, Vectors> row{scores + lane * margin.classes, static_cast<T>(margin.classes)};
    total = at::vec::fmadd(hinges.picked(pick).sum(row, is_squared), pick(weights), total);
  }
  return total;
}

// A total needs no sum of a single row. So short rows need neither transposing nor a reduction
// across the lanes, which take more time than their hinges.
template <typename T>
void add_short_rows(const Rows& rows, const Margin<StaticDtype<T>>& margin, AddParts add_parts) {
  constexpr int64_t kRowsPerPart = 2048;
  const Line all{{rows.data}, rows.dims[0].strides, rows.count()};
  const int64_t parts = ceil_div(all.count, kRowsPerPart);
  log_plan("multi_margin_loss", "Total", all.count, " x ", rows.length);
  T* const totals = static_cast<T*>(add_parts(parts));
  const auto sum_from = [&](int64_t first) {
    const Lanes<T> lanes{all.take(first, kLanes<T>)};
    const T* scores = lanes.first.template operand<const T>(kScores);
    if ((all.count - first - lanes.count) * rows.length < kLanes<T>) {
      // The last row's vector would pass the end of the tensor.
      T* const copy = thread_scratch<T>((kLanes<T> + 2) * 2 * kLanes<T>);
      std::fill_n(std::copy_n(scores, lanes.count * rows.length, copy), kLanes<T>, T(0));
      scores = copy;
    }
    return Math<Vec<T>>::with_flag(margin.is_squared, [&](auto is_squared) {
      return rows.length <= kLanes<T> ? sum_of_rows<1>(margin, lanes, scores, is_squared)
                                      : sum_of_rows<2>(margin, lanes, scores, is_squared);
    });
  };
  parallel_for(parts, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t first = part * kRowsPerPart;
      const Vec<T> sums = fold(
          ceil_div(std::min(all.count - first, kRowsPerPart), kLanes<T>), T(0),
          [&](int64_t i) { return sum_from(first + i * kLanes<T>); }, Plus{});
      (reduce_lanes(sums, Plus{}) / Vec<T>(static_cast<T>(rows.length))).store(totals + part, 1);
    }
  });
}

template <typename T>
bool has_short_dense_rows(const Rows& rows) {
  return rows.length <= 2 * kLanes<T> && rows.dtypes[kScores] == c10::CppTypeToScalarType<T>() &&
         rows.steps[kScores] == 1 &&
         rows.dims[0].strides[kScores] == rows.length * static_cast<int64_t>(sizeof(T));
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
