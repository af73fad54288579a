#include <atomic>
#include <mutex>

#include "dispatch/Types.h"
#include "native/core/Parallel.h"
#include "native/cpu/PackedGemm.h"
#include "native/products/cpu/Kernels.h"
#include "native/products/cpu/RunCertified.h"

// Each function works on the gradient of a. That of b is the same, for the transposed product.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

// The share of the direct outputs, which is added to that of the certified ones if there are any.
template <typename T>
void direct_gradient(const Tile& tile, bool is_after_product) {
  using V = Vec<T>;
  const LaneMatrix<T> a = tile.held<T>(kA);
  const LaneMatrix<T> gradient = tile.held<T>(kGradA);
  const LaneMatrix<T> records = tile.left<T>(kRecord);
  const LaneMatrix<T> grads = tile.left<T>(kGrad);
  const LaneMatrix<T> outs = tile.left<T>(kOut);
  const bool lanes_share_outputs =
      records.lane_stride == 0 && grads.lane_stride == 0 && outs.lane_stride == 0;
  const uint64_t all = rows_where(tile, [](int64_t /*i*/) { return true; });
  RowStates<CompensatedSum<Vec<T>>> sums(tile);
  for_each_slice<T>(tile, all, [&](int64_t i, const V* b, int64_t j0, int64_t depth) {
    const V own = a.load(i, 0);
    V sum(T(0));
    // a + b comes first, as in the forward pass.
    const auto exponential = [&](int64_t j, const V& out) {
      return fast_exp((own + b[j - j0]) - out);
    };
    if (lanes_share_outputs) {
      for (int64_t j = j0; j < j0 + depth; ++j) {
        if (const T record = *records.first.at(i, j); is_direct(record)) {
          sum = at::vec::fmadd(exponential(j, V(*outs.first.at(i, j))),
                               V(*grads.first.at(i, j) / -record), sum);
        }
      }
    } else {
      for (int64_t j = j0; j < j0 + depth; ++j) {
        const V record = records.load(i, j);
        sum = select(record >= V(0), sum,
                     sum - exponential(j, outs.load(i, j)) * (grads.load(i, j) / record));
      }
    }
    sums[i].add(sum);
    if (j0 + depth == tile.depth()) {
      gradient.store(i, 0, is_after_product ? gradient.load(i, 0) + sums[i].total : sums[i].total);
    }
  });
}

// Ignores NaN and infinities.
template <typename T>
T largest_magnitude(const Matrix<T>& matrix, int64_t rows, int64_t columns) {
  using V = Vec<T>;
  if (matrix.strides.row < matrix.strides.column) {
    return largest_magnitude(matrix.transposed(), columns, rows);
  }
  T result = 0;
  std::mutex mutex;
  parallel_for(rows, ceil_div(kGrainElements, columns), [&](int64_t begin, int64_t end) {
    V largest(0);
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t j = 0; j < columns; j += kLanes<T>) {
        const V magnitude = load_along_row(matrix, i, j, lanes_within<T>(columns - j)).abs();
        largest = Max{}(largest, magnitude & (magnitude < V(kInfinity<T>)));
      }
    }
    const std::scoped_lock lock(mutex);
    result = std::max(result, at::vec::vec_reduce_all<T>(Max{}, largest));
  });
  return result;
}

// The share of the certified outputs. Returns whether there are direct ones.
template <typename T>
bool certified_gradient(const Product& product, const Factors<T>& a, const Factors<T>& b) {
  using V = Vec<T>;
  const Matrix<T> grads = product.matrix<T>(kGrad);
  const Matrix<T> records = product.matrix<T>(kRecord);
  const Matrix<T> gradient = product.matrix<T>(kGradA);
  const auto scale = GradientScale<T>::for_exponent(
      GradientScale<T>::exponent_of(largest_magnitude(grads, product.shape.m, product.shape.n)));
  std::atomic<bool> has_direct = false;

  const auto weights = [=, &has_direct](int64_t i, int64_t j, int64_t count) {
    const V record = load_along_row(records, i, j, count);
    if (!all_of(record >= V(0)) && !has_direct.load(std::memory_order_relaxed)) {
      has_direct = true;
    }
    return (load_along_row(grads, i, j, count) * V(scale.before) / record) & (record > V(0));
  };
  Gemm<T>(product.shape.of_gradient())
      .run(
          weights,
          [=](int64_t j, int64_t first, int64_t count) { return b.along(j, first, count); },
          [=](int64_t i, int64_t first, int64_t count, const V& sum) {
            store_strided(gradient.at(i, first), gradient.strides.column, count,
                          a.along(i, first, count) * sum * V(scale.after));
          });
  return has_direct;
}

}  // namespace

void log_matmul_backward(const MatrixProducts& products) {
  dispatch_opmath(products.dtypes[kOut], [&]<typename T>() {
    products.for_each_gradient([](const MatrixProducts& oriented) {
      run_certified<T>(oriented, kGradA, /*is_direct_only=*/false, certified_gradient<T>,
                       direct_gradient<T>);
    });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
