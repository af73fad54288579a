#include "dispatch/Types.h"
#include "native/products/cuda/Certify.cuh"
#include "native/products/cuda/Factors.cuh"
#include "native/products/cuda/Gemm.cuh"
#include "native/products/cuda/TensorProduct.cuh"

namespace aten_ops::native::cuda {
namespace {

// Turns shifted sums into outputs, and flags the blocks in which some fail the certificate.
template <typename T>
struct Certifier {
  static constexpr bool kLeftIsTransposed = false;
  static constexpr bool kRightIsTransposed = false;
  static constexpr bool kIsFine = true;

  DeviceProducts products;
  Factors<T> a;
  Factors<T> b;
  RedoFlags redo_flags;
  T least_sum;
  c10::ScalarType dtype;  // not a template argument, which would triple the GEMMs

  __device__ void operator()(int64_t item, int64_t row, int64_t column,
                             const LanePatches<T>& sums) const {
    const Product product = products[item];
    bool is_pending = false;
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      const PatchPlace place =
          PatchPlace::in(product.shape.m, product.shape.n, row * kBlock + lane_row() * kPatch,
                         column * kBlock + lane_column(half) * kPatch);
      const int64_t a_line = a.line(item, place.row);
      const int64_t b_line = b.line(item, place.column);
      const CertifiedPatch<T> result =
          certify(sums[half], place, PatchRow<T>::load(a.shifts + a_line),
                  PatchRow<T>::load(b.shifts + b_line), least_sum, [&](int i, int j) {
                    return a.floors[a_line + i] + b.floors[b_line + j] > kSafeFloor<T>;
                  });
      is_pending |= result.pending.any();
      store_out(product, place, result.out);
      if (product.data[kRecord] != nullptr) {
        store_patch(product.matrix<T>(kRecord), place, sums[half]);
      }
    }
    is_pending = __any_sync(0xffffffffU, is_pending) != 0;
    if (threadIdx.x % kWarpSize == 0) {
      redo_flags.at(item, row * kBlock, column * kBlock) = is_pending ? 1 : 0;
    }
  }

  __device__ void store_out(const Product& product, const PatchPlace& place,
                            const Patch<T>& out) const {
    if constexpr (sizeof(T) == 4) {
      if (dtype == c10::kHalf) {
        return store_patch(product.matrix<c10::Half>(kOut), place, out);
      }
      if (dtype == c10::kBFloat16) {
        return store_patch(product.matrix<c10::BFloat16>(kOut), place, out);
      }
    }
    store_patch(product.matrix<T>(kOut), place, out);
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
  dispatch_opmath(at::toOpMathType(dtype), [&]<typename T>() {
    const FactorPair<T> factors(products, limits);
    launch_gemm(products, products.shape, factors[kA].blocks, factors[kB].blocks,
                Certifier<T>{DeviceProducts(products), factors[kA], factors[kB], redo_flags,
                             least_certified_sum<T>(products.shape), dtype},
                limits);
  });
  finish(products, redo_flags);
}

}  // namespace aten_ops::native::cuda
