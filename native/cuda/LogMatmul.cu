#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/IntMath.h"
#include "native/MatrixProducts.h"
#include "native/cuda/Kernels.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Pack.cuh"

// The direct kernel: one exponential a term, so it is exact whatever the spread of the scores.
namespace aten_ops::native::cuda {
namespace {

constexpr int kTile = 64;   // a block has kTile x kTile outputs
constexpr int kPatch = 4;   // and a thread kPatch x kPatch
constexpr int kSlice = 32;  // terms between two updates of the shifts
constexpr int kThreads = (kTile / kPatch) * (kTile / kPatch);

// kSlice x kTile values of a or b. The padding keeps rows aligned and spreads columns over banks.
template <typename T>
struct alignas(16) OperandTile {
  std::array<std::array<T, kTile + kPatch>, kSlice> values;

  // Takes `depth` x `width` values, and fills the rest with the semiring's zero.
  template <typename scalar_t>
  __device__ void load(const scalar_t* source, int64_t k_stride, int64_t stride, int64_t depth,
                       int64_t width) {
    // Adjacent threads follow the smaller stride.
    const bool along_k = k_stride < stride;
    const int thread = static_cast<int>(threadIdx.x);
    int k = along_k ? thread % kSlice : thread / kTile;
    int i = along_k ? thread / kSlice : thread % kTile;
    const int k_step = along_k ? 0 : kThreads / kTile;
    const int i_step = along_k ? kThreads / kSlice : 0;
    source += k * k_stride + i * stride;
#pragma unroll
    for (int turn = 0; turn < kSlice * kTile / kThreads; ++turn, k += k_step, i += i_step) {
      values[k][i] = k < depth && i < width ? load_widened(source) : -kInfinity<T>;
      source += k_step * k_stride + i_step * stride;
    }
  }
};

template <typename T>
using Patch = std::array<std::array<T, kPatch>, kPatch>;

template <typename Body>
__device__ void for_each_output(const Body& body) {
#pragma unroll
  for (int i = 0; i < kPatch; ++i) {
#pragma unroll
    for (int j = 0; j < kPatch; ++j) {
      body(i, j);
    }
  }
}

// A thread's outputs, each as exp(shift) * sum. Shifts are finite, as in ExpSum.
template <typename T>
class LogSumPatch {
 public:
  __device__ LogSumPatch() {
    for_each_output([&](int i, int j) { shifts_[i][j] = -kLargest<T>; });
  }

  // `for_each_term(body)` calls body(i, j, a + b) for every term of a slice.
  template <typename Terms>
  __device__ void add_slice(const Terms& for_each_term) {
    Patch<T> slice = shifts_;
    for_each_term([&](int i, int j, T term) { slice[i][j] = Max{}(slice[i][j], term); });
    for_each_output([&](int i, int j) {
      // Each move of the shift rounds the sum. Moving only in large steps makes the older
      // roundings fade, so that rising scores do not pile them up.
      constexpr T kSlack = 4;
      const T old_shift = shifts_[i][j];
      shifts_[i][j] =
          slice[i][j] - old_shift > kSlack ? ::fmin(slice[i][j], kLargest<T>) : old_shift;
      sums_[i][j].scale(fast_exp(old_shift - shifts_[i][j]));
      slice[i][j] = 0;
    });
    for_each_term([&](int i, int j, T term) { slice[i][j] += fast_exp(term - shifts_[i][j]); });
    for_each_output([&](int i, int j) { sums_[i][j].add(slice[i][j]); });
  }

  __device__ T result(int i, int j) const { return shifts_[i][j] + ::log(sums_[i][j].total); }

 private:
  Patch<T> shifts_;
  Patch<CompensatedSum<T>> sums_;
};

template <typename scalar_t>
__global__ void __launch_bounds__(kThreads, sizeof(scalar_t) > 4 ? 1 : 2)
    log_matmul_kernel(const ProductShape shape, const __grid_constant__ BatchLocator<3> locator) {
  using T = Opmath<scalar_t>;
  const auto row_tiles = static_cast<uint32_t>(ceil_div(shape.m, kTile));
  const auto column_tiles = static_cast<uint32_t>(ceil_div(shape.n, kTile));
  const int64_t row = int64_t{blockIdx.x / column_tiles % row_tiles} * kTile;
  const int64_t column = int64_t{blockIdx.x % column_tiles} * kTile;
  const PerOperand<char*> matrices = locator.locate(blockIdx.x / column_tiles / row_tiles);
  const auto* a = reinterpret_cast<const scalar_t*>(matrices[1]) + row * shape.a.row;
  const auto* b = reinterpret_cast<const scalar_t*>(matrices[2]) + column * shape.b.column;
  const int patch_row = static_cast<int>(threadIdx.x) / (kTile / kPatch) * kPatch;
  const int patch_column = static_cast<int>(threadIdx.x) % (kTile / kPatch) * kPatch;

  __shared__ OperandTile<T> a_tile;
  __shared__ OperandTile<T> b_tile;
  LogSumPatch<T> patch;
  for (int64_t k0 = 0; k0 < shape.k; k0 += kSlice) {
    const int depth = static_cast<int>(shape.k - k0 < kSlice ? shape.k - k0 : kSlice);
    a_tile.load(a + k0 * shape.a.column, shape.a.column, shape.a.row, depth, shape.m - row);
    b_tile.load(b + k0 * shape.b.row, shape.b.row, shape.b.column, depth, shape.n - column);
    __syncthreads();
    patch.add_slice([&](const auto& body) {
#pragma unroll 4
      for (int k = 0; k < depth; ++k) {
        for_each_output([&](int i, int j) {
          body(i, j, a_tile.values[k][patch_row + i] + b_tile.values[k][patch_column + j]);
        });
      }
    });
    __syncthreads();
  }

  auto* out = reinterpret_cast<scalar_t*>(matrices[0]);
  for_each_output([&](int i, int j) {
    const int64_t m = row + patch_row + i;
    const int64_t n = column + patch_column + j;
    if (m < shape.m && n < shape.n) {
      store_narrowed(out + m * shape.out.row + n * shape.out.column, patch.result(i, j));
    }
  });
}

}  // namespace

void log_matmul(const MatrixProducts& products) {
  const c10::cuda::CUDAGuard guard(products.device);
  const ProductShape& shape = products.shape;
  const int64_t blocks = products.count() * ceil_div(shape.m, kTile) * ceil_div(shape.n, kTile);
  dispatch_floating(products.dtypes[0], [&]<typename scalar_t>() {
    launch(log_matmul_kernel<scalar_t>, products.device, {blocks, kThreads}, shape,
           BatchLocator<3>(products));
  });
}

}  // namespace aten_ops::native::cuda
