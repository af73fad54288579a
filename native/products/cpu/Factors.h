#pragma once

#include <vector>

#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/cpu/Math.h"
#include "native/cpu/Strided.h"
#include "native/products/Certificate.h"

// The operands of the certified product. See Certificate.h.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

template <typename T>
Vec<T> load_along_row(const Matrix<T>& matrix, int64_t i, int64_t j, int64_t count) {
  return load_strided(matrix.at(i, j), matrix.strides.column, count);
}

// The factors of a, or of b transposed: each line is a row of a or a column of b. Kernels copy this
// view, which lets the compiler keep it in registers.
template <typename T>
struct Factors {
  using V = Vec<T>;

  Matrix<T> scores;
  const T* shifts;
  const T* floors;

  // `count` factors of one line from k on, and those at one k from `line` on.
  V along(int64_t line, int64_t k, int64_t count) const {
    return factor(load_along_row(scores, line, k, count), V(shifts[line]));
  }
  V across(int64_t k, int64_t line, int64_t count) const {
    return factor(load_along_row(scores.transposed(), k, line, count), V::loadu(shifts + line));
  }

  static V factor(const V& score, const V& shift) {
    const V difference = score - shift;
    const V value = fast_exp(difference);
    if constexpr (sizeof(T) == 4) {
      // float32 certifies only sums whose leading differences are small enough to round harmlessly.
      return value;
    } else {
      const V rounding = rounding_of_sum(score, shift.neg(), difference);
      return select(value > V(0), at::vec::fmadd(value, rounding, value), value);
    }
  }
};

// Finds and owns the shifts and floors. Both repeat their last entry, up to a whole vector.
template <typename T>
class Ranges {
  using V = Vec<T>;

 public:
  Ranges(const Matrix<T>& scores, int64_t lines, int64_t depth)
      : scores_(scores), padded_(round_up(lines, kLanes<T>)), ranges_(2 * padded_) {
    const int64_t grain = ceil_div(kGrainElements, depth * kLanes<T>);
    parallel_for(padded_ / kLanes<T>, grain, [&](int64_t begin, int64_t end) {
      const int64_t last = std::min(end * kLanes<T>, lines);
      if (scores.strides.column < scores.strides.row) {
        measure_along(begin * kLanes<T>, last, depth);
      } else {
        measure_across(begin * kLanes<T>, last, depth);
      }
    });
    for (T* values : {ranges_.data(), ranges_.data() + padded_}) {
      std::fill(values + lines, values + padded_, values[lines - 1]);
    }
  }

  Factors<T> factors() const { return {scores_, ranges_.data(), ranges_.data() + padded_}; }

 private:
  // Of a line's scores. The least leaves out -inf.
  struct Range {
    V greatest{-kLargest<T>};
    V least{kInfinity<T>};

    // A NaN may spoil the range, but then it also reaches every output of its line.
    void add(const V& scores) {
      greatest = Max{}(greatest, scores);
      least = at::vec::clamp_max(least, select(scores > V(-kInfinity<T>), scores, least));
    }
  };

  [[gnu::flatten]] void measure_along(int64_t begin, int64_t end, int64_t depth) {
    for (int64_t line = begin; line < end; ++line) {
      Range range;
      for (int64_t k = 0; k < depth; k += kLanes<T>) {
        range.add(load_along_row(scores_, line, k, lanes_within<T>(depth - k)));
      }
      const auto min = [](const V& x, const V& y) { return at::vec::clamp_max(x, y); };
      ranges_[line] = at::vec::vec_reduce_all<T>(Max{}, range.greatest);
      ranges_[padded_ + line] = at::vec::vec_reduce_all<T>(min, range.least) - ranges_[line];
    }
  }

  [[gnu::flatten]] void measure_across(int64_t begin, int64_t end, int64_t depth) {
    constexpr int64_t kVectors = 4;
    for (int64_t first = begin; first < end; first += kVectors * kLanes<T>) {
      const int64_t vectors = std::min(kVectors, ceil_div(end - first, kLanes<T>));
      std::array<Range, kVectors> ranges;
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t i = 0, line = first; i < vectors; ++i, line += kLanes<T>) {
          ranges[i].add(load_along_row(scores_.transposed(), k, line, lanes_within<T>(end - line)));
        }
      }
      for (int64_t i = 0, line = first; i < vectors; ++i, line += kLanes<T>) {
        ranges[i].greatest.store(&ranges_[line]);
        (ranges[i].least - ranges[i].greatest).store(&ranges_[padded_ + line]);
      }
    }
  }

  Matrix<T> scores_;
  int64_t padded_;
  std::vector<T> ranges_;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
