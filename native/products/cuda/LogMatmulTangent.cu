#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/core/CompensatedSum.h"
#include "native/products/Certificate.h"
#include "native/products/cuda/Factors.cuh"
#include "native/products/cuda/Gemm.cuh"
#include "native/products/cuda/Kernels.h"

// With A and B the factors, the tangent of a certified output is ((A * da) @ B + A @ (B * db)) / S.
// That numerator needs a certificate of its own, as the tangents may be tiny.
namespace aten_ops::native::cuda {
namespace {

constexpr int kTangentThreads = 256;

// The blocks of (A * da, A) or of (B, B * db), side by side. Threads take a patch each.
template <typename T>
__global__ void __launch_bounds__(kTangentThreads)
    tangent_factors_kernel(const __grid_constant__ DeviceProducts products, const Blocks<T> factors,
                           const Blocks<T> doubled, bool is_first) {
  const int64_t block = (int64_t{blockIdx.x} * kTangentThreads + threadIdx.x) / kPatchesPerBlock;
  const int64_t column = block % factors.columns;
  const int64_t row = block / factors.columns % factors.rows;
  const int64_t item = block / factors.columns / factors.rows;
  if (item >= products.count) {
    return;
  }
  const Matrix<T> tangent = products[item].template matrix<T>(kGradA);
  const int2 patch = patch_along(tangent.strides);
  const Patch<T> along =
      load_patch(tangent,
                 PatchPlace::in(products.shape.m, products.shape.k, row * kBlock + patch.x * kPatch,
                                column * kBlock + patch.y * kPatch),
                 T(0));
  const Patch<T> plain = factors.at(item, row, column).load(patch.x, patch.y).decoded();
  doubled.at(item, row, column + (is_first ? factors.columns : 0)).store(patch.x, patch.y, plain);
  doubled.at(item, row, column + (is_first ? 0 : factors.columns))
      .store(patch.x, patch.y, make_patch([&](int i, int k) { return plain[i][k] * along[i][k]; }));
}

// It leaves NaN where the direct method is needed.
template <typename T>
struct TangentWriter {
  static constexpr bool kLeftIsTransposed = false;
  static constexpr bool kRightIsTransposed = false;
  static constexpr bool kIsFine = false;  // as for a gradient

  DeviceProducts products;
  T least_sum;

  __device__ void operator()(int64_t item, int64_t row, int64_t column,
                             const LanePatches<T>& sums) const {
    const Product product = products[item];
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      const PatchPlace place = lane_place(product.shape.m, product.shape.n, row, column, half);
      const Patch<T> records = load_patch(product.matrix<T>(kRecord), place, T(0));
      store_patch(product.matrix<T>(kGrad), place, make_patch([&](int i, int j) {
                    const T size = ::fabs(sums[half][i][j]);
                    const bool is_certified =
                        records[i][j] > 0 && size >= least_sum && size < kInfinity<T>;
                    return is_certified         ? sums[half][i][j] * fast_reciprocal(records[i][j])
                           : records[i][j] == 0 ? 0
                                                : kNaN<T>;
                  }));
    }
  }
};

// A thread takes some outputs of one column. Its weights need not sum to 1, as `out` is rounded.
template <typename T>
__global__ void __launch_bounds__(kTangentThreads)
    direct_tangent_kernel(const __grid_constant__ DeviceProducts products, const IndexDigit columns,
                          const IndexDigit rows) {
  int64_t item = int64_t{blockIdx.x} * kTangentThreads + threadIdx.x;
  const int64_t j = columns.take(item);
  const int64_t first = rows.take(item) * kPatch;
  if (item >= products.count) {
    return;
  }
  const Product product = products[item];
  const auto entry = [&](ProductOperand operand, int64_t row, int64_t column) -> T& {
    return *product.matrix<T>(operand).at(row, column);
  };
  const PatchPlace place = PatchPlace::in(product.shape.m, product.shape.n, first, j);
  const Patch<T, kPatch, 1> written = load_patch<kPatch, 1>(product.matrix<T>(kGrad), place, T(0));
  const auto pending =
      PatchMask::where<kPatch, 1>([&](int i, int /*j*/) { return ::isnan(written[i][0]); });
#pragma unroll 1
  for (int i = 0; i < kPatch; ++i) {
    if (pending.has(i, 0)) {
      const T out = entry(kOut, first + i, j);
      CompensatedSum<T> weights{};
      CompensatedSum<T> terms{};
      for (int64_t k = 0; k < product.shape.k; ++k) {
        const T weight = Math<T>::gradual_exp((entry(kA, first + i, k) + entry(kB, k, j)) - out);
        weights.add(weight);
        terms.add(weight == 0 ? 0 : weight * (entry(kGradA, first + i, k) + entry(kGradB, k, j)));
      }
      entry(kGrad, first + i, j) = out == -kInfinity<T> ? 0 : terms.total / weights.total;
    }
  }
}

}  // namespace

void log_matmul_tangent(const MatrixProducts& products) {
  const c10::cuda::CUDAGuard guard(products.device);
  const DeviceLimits& limits = device_limits(products.device);
  const auto [m, k, n] = products.shape;
  dispatch_opmath(products.dtypes[kOut], [&]<typename T>() {
    const FactorPair<T> factors(products, limits);
    const auto count = [&](ProductOperand operand) {
      return products.count() * factors[operand].blocks.rows * factors[operand].blocks.columns;
    };
    const Workspace<Block<T>> room(2 * (count(kA) + count(kB)));
    const auto doubled = [&](ProductOperand operand, const MatrixProducts& oriented) {
      const Blocks<T>& plain = factors[operand].blocks;
      const Blocks<T> result{room.get() + (operand == kA ? 0 : 2 * count(kA)), plain.rows,
                             2 * plain.columns};
      launch(tangent_factors_kernel<T>, products.device,
             {ceil_div(count(operand) * kPatchesPerBlock, kTangentThreads), kTangentThreads},
             DeviceProducts(oriented), plain, result, operand == kA);
      return result;
    };
    launch_gemm(products, {m, 2 * round_up(k, kBlock), n}, doubled(kA, products),
                doubled(kB, products.transposed()),
                TangentWriter<T>{DeviceProducts(products), least_certified_sum<T>(products.shape)},
                limits);
    launch(direct_tangent_kernel<T>, products.device,
           {ceil_div(products.count() * ceil_div(m, kPatch) * n, kTangentThreads), kTangentThreads},
           DeviceProducts(products), IndexDigit(n), IndexDigit(ceil_div(m, kPatch)));
  });
}

}  // namespace aten_ops::native::cuda
