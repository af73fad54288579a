#pragma once

#include <c10/core/CPUAllocator.h>

#include "native/core/CompensatedSum.h"
#include "native/core/IntMath.h"
#include "native/core/MatrixProducts.h"
#include "native/core/Parallel.h"
#include "native/cpu/FlushDenormals.h"
#include "native/cpu/Math.h"
#include "native/cpu/Strided.h"

// A matrix product whose operands are computed as they are packed, and whose sums are handed on as
// they are finished. BLAS would take two more passes over memory, and one long running sum.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

template <typename T>
class Gemm {
 public:
  explicit Gemm(const ProductShape& shape)
      : shape_(shape), left_pitch_(round_up(shape.k, kWidth) + kWidth) {
    constexpr int64_t kMaxScratch = 1 << 16;
    const int64_t count = shape.m * left_pitch_ + round_up(shape.n, kWidth) * shape.k;
    if (count > kMaxScratch) {
      memory_ = c10::GetCPUAllocator()->allocate(count * sizeof(T));
    }
    left_ = memory_ ? static_cast<T*>(memory_.get()) : thread_scratch<T>(count);
    right_ = left_ + shape.m * left_pitch_;
  }

  // Each functor gets (row, column, count), for `count` adjacent entries of one row. `left` and
  // `right` return them; `finish` also gets their sums. All are called on several threads.
  template <typename Left, typename Right, typename Finish>
  void run(const Left& left, const Right& right, const Finish& finish) const {
    parallel_for(shape_.m, ceil_div(kGrainElements, shape_.k),
                 [&](int64_t begin, int64_t end) { pack_left(begin, end, left); });
    parallel_for(shape_.k, ceil_div(kGrainElements, shape_.n),
                 [&](int64_t begin, int64_t end) { pack_right(begin, end, right); });
    // Smaller tiles, if the large ones would leave threads idle. No sum depends on the choice.
    const bool are_few = !at::in_parallel_region() &&
                         ceil_div(shape_.m, kTileRows) * ceil_div(shape_.n, kTileColumns) <
                             4 * int64_t{at::get_num_threads()};
    const int64_t height = are_few ? 2 * kHeight : kTileRows;
    const int64_t width = are_few ? kWidth : kTileColumns;
    const int64_t down = ceil_div(shape_.m, height);
    const int64_t grain = ceil_div(kGrainElements * kLanes<T>, height * width * shape_.k);
    parallel_for(down * ceil_div(shape_.n, width), grain, [&](int64_t begin, int64_t end) {
      const FlushDenormals flush;
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t row = tile % down * height;
        const int64_t column = tile / down * width;
        multiply_tile(row, std::min(row + height, shape_.m), column,
                      std::min(column + width, shape_.n), finish);
      }
    });
  }

 private:
  // Twelve sums, two vectors of the right operand and a broadcast fill the registers of AVX2.
  static constexpr int64_t kHeight = 6;
  static constexpr int64_t kVectors = 2;
  static constexpr int64_t kWidth = kVectors * kLanes<T>;
  static constexpr int64_t kTileRows = 8 * kHeight;
  static constexpr int64_t kTileColumns = 8 * kWidth;
  // The longest running sum. Its roundings take up half of the error bound at worst.
  static constexpr int64_t kChunk = 256;

  using Sums = std::array<std::array<Vec<T>, kVectors>, kHeight>;

  // Functors and sizes are copied below, or every store would force them to be read again.

  template <typename Left>
  [[gnu::flatten]] void pack_left(int64_t begin, int64_t end, const Left& source) const {
    const Left left = source;
    const int64_t depth = shape_.k;
    for (int64_t i = begin; i < end; ++i) {
      T* row = left_ + i * left_pitch_;
      int64_t k = 0;
      for (; k + kLanes<T> <= depth; k += kLanes<T>) {
        left(i, k, kLanes<T>).store(row + k);
      }
      if (k < depth) {
        left(i, k, depth - k).store(row + k);
      }
    }
  }

  // As panels of kWidth columns. A few rows at a time use whole lines of the cache, whichever way
  // the source lies.
  template <typename Right>
  [[gnu::flatten]] void pack_right(int64_t begin, int64_t end, const Right& source) const {
    constexpr int64_t kRows = 16;
    const Right right = source;
    for (int64_t first = begin; first < end; first += kRows) {
      const int64_t last = std::min(first + kRows, end);
      for (int64_t j = 0; j < round_up(shape_.n, kWidth); j += kLanes<T>) {
        T* panel = right_ + j / kWidth * kWidth * shape_.k + j % kWidth;
        const int64_t count = lanes_within<T>(shape_.n - j);
        for (int64_t k = first; k < last; ++k) {
          (count > 0 ? right(k, j, count) : Vec<T>(T(0))).store(panel + k * kWidth);
        }
      }
    }
  }

  [[gnu::noinline]] Sums multiply_chunk(int64_t row, int64_t column, int64_t k0) const {
    std::array<const T*, kHeight> rows;
    for (int64_t i = 0; i < kHeight; ++i) {
      rows[i] = left_ + std::min(row + i, shape_.m - 1) * left_pitch_ + k0;
    }
    const T* panel = right_ + column * shape_.k + k0 * kWidth;
    const int64_t depth = std::min(kChunk, shape_.k - k0);
    return [&]<size_t... I>(std::index_sequence<I...> /*rows*/) {
      // As separate variables, which compilers keep in registers more surely than an array.
      return [&](auto... sums) {
#pragma GCC unroll 4
        for (int64_t k = 0; k < depth; ++k, panel += kWidth) {
          const Vec<T> low = Vec<T>::loadu(panel);
          const Vec<T> high = Vec<T>::loadu(panel + kLanes<T>);
          ((sums = {at::vec::fmadd(Vec<T>(rows[I][k]), low, sums.first),
                    at::vec::fmadd(Vec<T>(rows[I][k]), high, sums.second)}),
           ...);
        }
        return Sums{{{sums.first, sums.second}...}};
      }((static_cast<void>(I), std::pair{Vec<T>(T(0)), Vec<T>(T(0))})...);
    }(std::make_index_sequence<kHeight>());
  }

  template <typename Finish>
  [[gnu::flatten]] void multiply_tile(int64_t row, int64_t end_row, int64_t column,
                                      int64_t end_column, const Finish& source) const {
    const Finish finish = source;
    using Total = CompensatedSum<Vec<T>>;
    constexpr int64_t kPitch = kTileColumns / kLanes<T>;
    alignas(Total) std::array<std::byte, kTileRows * kPitch * sizeof(Total)> storage;
    auto* totals = reinterpret_cast<Total*>(storage.data());
    for (int64_t k0 = 0; k0 < shape_.k; k0 += kChunk) {
      const bool is_last = k0 + kChunk >= shape_.k;
      for (int64_t j0 = column; j0 < end_column; j0 += kWidth) {
        for (int64_t i0 = row; i0 < end_row; i0 += kHeight) {
          const Sums sums = multiply_chunk(i0, j0, k0);
          for (int64_t i = i0; i < std::min(i0 + kHeight, end_row); ++i) {
            for (int64_t j = j0; j < std::min(j0 + kWidth, end_column); j += kLanes<T>) {
              const Vec<T>& sum = sums[i - i0][(j - j0) / kLanes<T>];
              Total& total = totals[(i - row) * kPitch + (j - column) / kLanes<T>];
              if (is_last) {
                finish(i, j, lanes_within<T>(end_column - j), k0 == 0 ? sum : total.total + sum);
              } else if (k0 == 0) {
                total = {sum};
              } else {
                total.add(sum);
              }
            }
          }
        }
      }
    }
  }

  ProductShape shape_;
  int64_t left_pitch_;  // padded, so that rows do not share their places in the cache
  c10::DataPtr memory_;
  T* left_;
  T* right_;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
