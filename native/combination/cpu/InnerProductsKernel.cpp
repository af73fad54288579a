#include <ATen/core/TensorBase.h>

#include <numeric>

#include "dispatch/Types.h"
#include "native/combination/cpu/Kernels.h"
#include "native/core/IntMath.h"
#include "native/core/MatrixProducts.h"
#include "native/core/Parallel.h"
#include "native/cpu/Convert.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// Twelve sums and their operands fill the registers of AVX2.
constexpr int kHeight = 4;
constexpr int kWidth = 3;
// A task is one part of the sums of a block, and takes its terms a strip at a time.
constexpr int64_t kBlock = 24;
constexpr int64_t kStripVectors = 96;
constexpr int64_t kStripsPerPart = 32;

// A strip of a block's rows, as real numbers. Rows past the last repeat it.
template <typename T>
using Strip = std::array<const T*, kBlock>;

// With `Copies` of 2, each row is followed by i times itself. Their real dot products with another
// row are the two parts of the complex inner product.
template <int Copies, typename scalar_t, typename T>
Strip<T> load_strip(const Matrix<const scalar_t>& matrix, int64_t first_row, int64_t rows,
                    int64_t start, int64_t length, T* buffer) {
  using Sum = SumOf<scalar_t>;
  const int64_t padded = round_up(length, kLanes<T> / kParts<scalar_t>);
  const bool is_in_place =
      !kNeedsConversion<scalar_t> && matrix.strides.column == 1 && length == padded;
  const auto buffer_for = [&](int64_t row) {
    return reinterpret_cast<Sum*>(buffer + row * kStripVectors * kLanes<T>);
  };
  Strip<T> strip;
  for (int64_t i = 0; i < rows * Copies; i += Copies) {
    const scalar_t* source = matrix.at(first_row + i / Copies, start);
    const Sum* values = is_in_place ? reinterpret_cast<const Sum*>(source) : buffer_for(i);
    if (!is_in_place) {
      convert_run(source, matrix.strides.column, buffer_for(i), 1, length);
      std::fill(buffer_for(i) + length, buffer_for(i) + padded, Sum{});
    }
    strip[i] = reinterpret_cast<const T*>(values);
    if constexpr (Copies == 2) {
      std::transform(values, values + padded, buffer_for(i + 1),
                     [](const Sum& value) { return times_i(value); });
      strip[i + 1] = reinterpret_cast<const T*>(buffer_for(i + 1));
    }
  }
  std::fill(strip.begin() + rows * Copies, strip.end(), strip[rows * Copies - 1]);
  return strip;
}

template <typename T>
using Tile = std::array<std::array<T, kWidth>, kHeight>;

template <typename T>
[[gnu::flatten, gnu::noinline]] Tile<T> multiply_tile(const T* const* left, const T* const* right,
                                                      int64_t length) {
  std::array<std::array<Vec<T>, kWidth>, kHeight> sums;
  const auto for_each_sum = [](const auto& body) {
    unrolled<kHeight>([&](auto i) { unrolled<kWidth>([&](auto j) { body(i, j); }); });
  };
  for_each_sum([&](auto i, auto j) { sums[i][j] = Vec<T>(T{}); });
  for (int64_t k = 0; k < length; k += kLanes<T>) {
    for_each_sum([&](auto i, auto j) {
      sums[i][j] =
          at::vec::fmadd(Vec<T>::loadu(left[i] + k), Vec<T>::loadu(right[j] + k), sums[i][j]);
    });
  }
  Tile<T> tile;
  for_each_sum([&](auto i, auto j) {
    std::array<T, kLanes<T>> lanes;
    sums[i][j].store(lanes.data());
    tile[i][j] = std::reduce(lanes.begin(), lanes.end());
  });
  return tile;
}

template <typename scalar_t>
struct InnerProducts {
  using T = RealOf<scalar_t>;
  static constexpr int64_t kReals = kParts<scalar_t>;
  static constexpr int64_t kColumns = kBlock / kReals;
  static constexpr int64_t kStrip = kStripVectors * kLanes<T> / kReals;
  static constexpr int64_t kPart = kStripsPerPart * kStrip;

  Matrix<const scalar_t> a;
  Matrix<const scalar_t> b;
  ProductShape shape;
  T* parts;

  void run(int64_t part, int64_t row, int64_t column) const {
    const int64_t rows = std::min(kBlock, shape.m - row);
    const int64_t columns = std::min(kColumns, shape.n - column);
    const int64_t end = std::min((part + 1) * kPart, shape.k);
    T* const buffer = thread_scratch<T>(2 * kBlock * kStrip * kReals);
    std::array<std::array<T, kBlock>, kBlock> sums{};
    for (int64_t start = part * kPart; start < end; start += kStrip) {
      const int64_t length = std::min(kStrip, end - start);
      const Strip<T> left = load_strip<1>(a, row, rows, start, length, buffer);
      const Strip<T> right =
          load_strip<kReals>(b, column, columns, start, length, buffer + kBlock * kStrip * kReals);
      for (int64_t i = 0; i < rows; i += kHeight) {
        for (int64_t j = 0; j < columns * kReals; j += kWidth) {
          const Tile<T> tile = multiply_tile(&left[i], &right[j], length * kReals);
          for (int entry = 0; entry < kHeight * kWidth; ++entry) {
            sums[i + entry / kWidth][j + entry % kWidth] += tile[entry / kWidth][entry % kWidth];
          }
        }
      }
    }
    for (int64_t i = 0; i < rows; ++i) {
      std::copy_n(sums[i].begin(), columns * kReals,
                  parts + ((part * shape.m + row + i) * shape.n + column) * kReals);
    }
  }
};

}  // namespace

void inner_products(const at::TensorBase& a, const at::TensorBase& b, AddParts add_parts) {
  dispatch_inexact(a.scalar_type(), [&]<typename scalar_t>() {
    using Work = InnerProducts<scalar_t>;
    const ProductShape shape{a.size(0), a.size(1), b.size(0)};
    const int64_t parts = ceil_div(shape.k, Work::kPart);
    const Work work{matrix_of<scalar_t>(a), matrix_of<scalar_t>(b), shape,
                    static_cast<RealOf<scalar_t>*>(add_parts(parts))};
    const int64_t down = ceil_div(shape.m, kBlock);
    const int64_t across = ceil_div(shape.n, Work::kColumns);
    const int64_t grain = ceil_div(kGrainElements, kBlock * std::min(shape.k, Work::kPart));
    parallel_for(parts * down * across, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        work.run(task / across / down, task / across % down * kBlock,
                 task % across * Work::kColumns);
      }
    });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
