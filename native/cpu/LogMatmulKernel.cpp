#include <ATen/Parallel.h>

#include "dispatch/Types.h"
#include "native/IntMath.h"
#include "native/MatrixProducts.h"
#include "native/cpu/Fold.h"
#include "native/cpu/Kernels.h"

// The direct kernel: one exponential a term, so it is exact whatever the spread of the scores.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

constexpr int64_t kTileRows = 32;  // a tile is that many vectors of outputs
constexpr int64_t kSlice = 128;    // terms between two updates of the shifts

// A vector of outputs, each as exp(shift) * sum. Shifts are finite, as in ExpSum.
template <typename T>
class LogSum {
 public:
  // Adds the terms a[k] + b[k], where each b[k] is a vector.
  void add_slice(const T* a, const Vec<T>* b, int64_t depth) {
    const auto term = [=](int64_t k) { return Vec<T>(a[k]) + b[k]; };
    // Each move of the shift rounds the sum. Moving only in large steps makes the older roundings
    // fade, so that rising scores do not pile them up.
    constexpr T kSlack = 4;
    const Vec<T> max = fold(depth, -kLargest<T>, term, Max{});
    const Vec<T> shift = Vec<T>::blendv(shift_, at::vec::clamp_max(max, Vec<T>(kLargest<T>)),
                                        max - shift_ > Vec<T>(kSlack));
    sum_.scale(fast_exp(shift_ - shift));
    sum_.add(fold(depth, T(0), [=](int64_t k) { return fast_exp(term(k) - shift); }, Plus{}));
    shift_ = shift;
  }

  Vec<T> result() const { return shift_ + sum_.total.log(); }

 private:
  Vec<T> shift_{-kLargest<T>};
  CompensatedSum<T> sum_;
};

// The outputs from (row, column) on.
template <typename scalar_t>
void compute_tile(const ProductShape& shape, scalar_t* out, const scalar_t* a, const scalar_t* b,
                  int64_t row, int64_t column) {
  using T = at::opmath_type<scalar_t>;
  const int64_t rows = std::min(kTileRows, shape.m - row);
  const int64_t columns = std::min(kLanes<T>, shape.n - column);
  std::array<LogSum<T>, kTileRows> sums;
  std::array<T, kSlice> a_slice;
  std::array<Vec<T>, kSlice> b_slice;
  std::array<T, kLanes<T>> lanes{};

  for (int64_t k0 = 0; k0 < shape.k; k0 += kSlice) {
    const int64_t depth = std::min(kSlice, shape.k - k0);
    for (int64_t k = 0; k < depth; ++k) {
      const scalar_t* source = b + (k0 + k) * shape.b.row + column * shape.b.column;
      if (columns == kLanes<T> && shape.b.column == 1) {
        b_slice[k] = load_widened(source);
        continue;
      }
      for (int64_t j = 0; j < columns; ++j) {
        lanes[j] = static_cast<T>(source[j * shape.b.column]);
      }
      b_slice[k] = Vec<T>::loadu(lanes.data());
    }
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t k = 0; k < depth; ++k) {
        a_slice[k] = static_cast<T>(a[(row + i) * shape.a.row + (k0 + k) * shape.a.column]);
      }
      sums[i].add_slice(a_slice.data(), b_slice.data(), depth);
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    sums[i].result().store(lanes.data());
    for (int64_t j = 0; j < columns; ++j) {
      out[(row + i) * shape.out.row + (column + j) * shape.out.column] =
          static_cast<scalar_t>(lanes[j]);
    }
  }
}

// The same product as (b^T a^T)^T.
ProductShape transposed(const ProductShape& shape) {
  const auto flip = [](ProductShape::Strides strides) {
    return ProductShape::Strides{strides.column, strides.row};
  };
  return {shape.n, shape.k, shape.m, flip(shape.out), flip(shape.b), flip(shape.a)};
}

template <typename scalar_t>
void compute_products(const MatrixProducts& products) {
  constexpr int64_t kColumns = kLanes<at::opmath_type<scalar_t>>;
  // Lanes run along n. If that leaves some idle, as in a matrix times a vector, m serves better.
  const bool flip = products.shape.n < std::min(kColumns, products.shape.m);
  const ProductShape shape = flip ? transposed(products.shape) : products.shape;
  const int64_t row_tiles = ceil_div(shape.m, kTileRows);
  const int64_t column_tiles = ceil_div(shape.n, kColumns);
  const int64_t grain = ceil_div(kGrainElements, std::min(kTileRows, shape.m) * kColumns * shape.k);
  at::parallel_for(
      0, products.count() * row_tiles * column_tiles, grain, [&](int64_t begin, int64_t end) {
        for (int64_t tile = begin; tile < end; ++tile) {
          const PerOperand<char*> matrices = products.locate(tile / column_tiles / row_tiles);
          const auto operand = [&](int i) { return reinterpret_cast<scalar_t*>(matrices[i]); };
          compute_tile(shape, operand(0), operand(flip ? 2 : 1), operand(flip ? 1 : 2),
                       tile / column_tiles % row_tiles * kTileRows, tile % column_tiles * kColumns);
        }
      });
}

}  // namespace

void log_matmul(const MatrixProducts& products) {
  dispatch_floating(products.dtypes[0],
                    [&]<typename scalar_t>() { compute_products<scalar_t>(products); });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
