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

constexpr int kTile = 64;  // a block has kTile x kTile outputs
constexpr int kPatch = 4;  // and a thread kPatch x kPatch
constexpr int kThreads = (kTile / kPatch) * (kTile / kPatch);

// The terms between two updates of the shifts. Two slices of each operand fit static shared memory.
template <typename T>
constexpr int kSlice = 128 / sizeof(T);

// A slice of a or b. The padding keeps rows aligned and spreads columns over the banks.
template <typename T>
using OperandSlice = std::array<std::array<T, kTile + kPatch>, kSlice<T>>;

// Takes `depth` x `width` values, and fills the rest with the semiring's zero.
template <typename T, typename scalar_t>
__device__ void load_slice(OperandSlice<T>& slice, const scalar_t* source, int64_t k_stride,
                           int64_t stride, int depth, int width) {
  const auto load = [&](int k, int i, int k_step, int i_step) {
    const scalar_t* address = source + k * k_stride + i * stride;
#pragma unroll
    for (int turn = 0; turn < kSlice<T> * kTile / kThreads; ++turn, k += k_step, i += i_step) {
      slice[k][i] = k < depth && i < width ? load_widened(address) : -kInfinity<T>;
      address += k_step * k_stride + i_step * stride;
    }
  };
  // Adjacent threads follow the smaller stride.
  if (k_stride < stride) {
    load(threadIdx.x % kSlice<T>, threadIdx.x / kSlice<T>, 0, kThreads / kSlice<T>);
  } else {
    load(threadIdx.x / kTile, threadIdx.x % kTile, kThreads / kTile, 0);
  }
}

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

// One output, as exp(shift) * sum. The shift is finite, as in ExpSum. A slice's terms are first all
// previewed, and then all added between begin_slice and end_slice.
template <typename T>
class LogSum {
 public:
  __device__ void preview(T term) { max_ = Max{}(max_, term); }

  __device__ void begin_slice() {
    // Each move of the shift rounds the sum. Moving only in large steps makes the older roundings
    // fade, so that rising scores do not pile them up.
    constexpr T kSlack = 4;
    const T old_shift = shift_;
    shift_ = max_ - shift_ > kSlack ? ::fmin(max_, kLargest<T>) : shift_;
    sum_.scale(fast_exp(old_shift - shift_));
  }

  // The slice's sum gathers in the compensation, which saves a register.
  __device__ void add(T term) { sum_.excess -= fast_exp(term - shift_); }
  __device__ void end_slice() { sum_.add(0); }

  __device__ T result() const { return shift_ + ::log(sum_.total); }

 private:
  T max_ = -kLargest<T>;
  T shift_ = -kLargest<T>;
  CompensatedSum<T> sum_;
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
  const int rows = at_most(shape.m - row, kTile);
  const int columns = at_most(shape.n - column, kTile);

  alignas(16) __shared__ std::array<OperandSlice<T>, 2> a_slices;
  alignas(16) __shared__ std::array<OperandSlice<T>, 2> b_slices;
  const auto load = [&](int buffer, int64_t k0) {
    const int depth = at_most(shape.k - k0, kSlice<T>);
    load_slice<T>(a_slices[buffer], a + k0 * shape.a.column, shape.a.column, shape.a.row, depth,
                  rows);
    load_slice<T>(b_slices[buffer], b + k0 * shape.b.row, shape.b.row, shape.b.column, depth,
                  columns);
    __syncthreads();
  };
  const auto term = [&](int buffer, int k, int i, int j) {
    return a_slices[buffer][k][patch_row + i] + b_slices[buffer][k][patch_column + j];
  };

  Patch<LogSum<T>> sums;
  load(0, 0);
  for (int k = 0; k < at_most(shape.k, kSlice<T>); ++k) {
    for_each_output([&](int i, int j) { sums[i][j].preview(term(0, k, i, j)); });
  }
  // Adding is bound by the exponential's unit, and previewing leaves that idle. So one loop adds a
  // slice and previews the next.
  int buffer = 0;
  for (int64_t k0 = 0; k0 < shape.k; k0 += kSlice<T>, buffer ^= 1) {
    load(buffer ^ 1, k0 + kSlice<T>);
    for_each_output([&](int i, int j) { sums[i][j].begin_slice(); });
    const int depth = at_most(shape.k - k0, kSlice<T>);
#pragma unroll 2
    for (int k = 0; k < depth; ++k) {
      for_each_output([&](int i, int j) {
        sums[i][j].add(term(buffer, k, i, j));
        sums[i][j].preview(term(buffer ^ 1, k, i, j));
      });
    }
    for_each_output([&](int i, int j) { sums[i][j].end_slice(); });
    __syncthreads();
  }

  auto* out = reinterpret_cast<scalar_t*>(matrices[0]);
  for_each_output([&](int i, int j) {
    const int64_t m = row + patch_row + i;
    const int64_t n = column + patch_column + j;
    if (m < shape.m && n < shape.n) {
      store_narrowed(out + m * shape.out.row + n * shape.out.column, sums[i][j].result());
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
