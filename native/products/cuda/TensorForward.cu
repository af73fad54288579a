#include "dispatch/Types.h"
#include "native/products/cuda/Certifier.cuh"
#include "native/products/cuda/Gemm.cuh"
#include "native/products/cuda/TensorProduct.cuh"

namespace aten_ops::native::cuda {
namespace {

template <typename T>
struct BlockCertifier {
  static constexpr bool kLeftIsTransposed = false;
  static constexpr bool kRightIsTransposed = false;
  static constexpr bool kIsFine = true;

  Certifier<T> certifier;
  Factors<T> a;
  Factors<T> b;

  __device__ void operator()(int64_t item, int64_t row, int64_t column,
                             const LanePatches<T>& sums) const {
    const Product product = certifier.products[item];
    bool is_pending = false;
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      const PatchPlace place = lane_place(product.shape.m, product.shape.n, row, column, half);
      const int64_t a_line = a.line(item, place.row);
      const int64_t b_line = b.line(item, place.column);
      is_pending |= certifier.template finish<true>(
          product, place, sums[half], PatchRow<T>::load(a.shifts + a_line),
          PatchRow<T>::load(b.shifts + b_line), [&](int i) { return a.floors[a_line + i]; },
          [&](int j) { return b.floors[b_line + j]; });
    }
    certifier.flag(item, row * kBlock, column * kBlock, is_pending);
  }
};

}  // namespace

void tensor_forward(const MatrixProducts& products, const DeviceLimits& limits,
                    FinishDirectly finish) {
  const c10::ScalarType dtype = products.dtypes[kOut];
  const int64_t columns = ceil_div(products.shape.n, kBlock);
  const int64_t blocks = ceil_div(products.shape.m, kBlock) * columns;
  const Workspace<uint8_t> flags(products.count() * blocks);
  const RedoFlags redo_flags{flags.get(), blocks, {columns, 1}};
  const TensorRoute route = plan_tensor_route(products.count(), products.shape, dtype, limits);
  log_plan("tensor", route, products.count(), " of ", products.shape);
  dispatch_opmath(at::toOpMathType(dtype), [&]<typename T>() {
    const auto certifier = [&](const MatrixProducts& oriented, const RedoFlags& own_flags) {
      return Certifier<T>{DeviceProducts(oriented), own_flags,
                          least_certified_sum<T>(products.shape), dtype};
    };
    if constexpr (sizeof(T) == 4) {
      if (route == TensorRoute::Wide) {
        const MatrixProducts turned = products.transposed();
        return tall_forward(turned, limits, certifier(turned, {flags.get(), blocks, {1, columns}}));
      }
      if (route != TensorRoute::Blocks) {
        const auto run = route == TensorRoute::Tall   ? tall_forward
                         : route == TensorRoute::Deep ? deep_forward
                                                      : warpgroup_forward;
        return run(products, limits, certifier(products, redo_flags));
      }
    }
    const FactorPair<T> factors(products, limits);
    launch_gemm(products, products.shape, factors[kA].blocks, factors[kB].blocks,
                BlockCertifier<T>{certifier(products, redo_flags), factors[kA], factors[kB]},
                limits);
  });
  finish(products, redo_flags);
}

}  // namespace aten_ops::native::cuda
