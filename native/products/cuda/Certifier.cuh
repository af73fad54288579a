#pragma once

#include "native/products/cuda/Certify.cuh"
#include "native/products/cuda/DeviceProducts.cuh"
#include "native/products/cuda/Factors.cuh"

// The last step of each forward kernel of the Tensor strategy.
namespace aten_ops::native::cuda {

// Turns shifted sums into outputs.
template <typename T>
struct Certifier {
  DeviceProducts products;
  RedoFlags redo_flags;
  T least_sum;
  c10::ScalarType dtype;  // not a template argument, which would triple the GEMMs

  // Returns whether some fail the certificate. The floors, which few need, come from functions of a
  // row or column of the patch.
  template <bool MayBeNarrow, size_t Rows, typename RowShifts, typename RowFloor,
            typename ColumnFloor>
  __device__ bool finish(const Product& product, const PatchPlace& place,
                         const Patch<T, Rows, kPatch>& sums, const RowShifts& row_shifts,
                         const PatchRow<T>& column_shifts, const RowFloor& row_floor,
                         const ColumnFloor& column_floor) const {
    const auto result =
        certify(sums, place, row_shifts, column_shifts, least_sum,
                [&](int i, int j) { return row_floor(i) + column_floor(j) > kSafeFloor<T>; });
    store_out<MayBeNarrow && sizeof(T) == 4>(product, place, result.out);
    if (product.data[kRecord] != nullptr) {
      store_patch(product.matrix<T>(kRecord), place, sums);
    }
    return result.pending.any();
  }

  // The whole warp calls this, for one block of the outputs.
  __device__ void flag(int64_t item, int64_t row, int64_t column, bool is_pending) const {
    is_pending = __any_sync(0xffffffffU, is_pending) != 0;
    if (threadIdx.x % kWarpSize == 0) {
      redo_flags.at(item, row, column) = is_pending ? 1 : 0;
    }
  }

 private:
  template <bool MayBeNarrow, typename Values>
  __device__ void store_out(const Product& product, const PatchPlace& place,
                            const Values& out) const {
    if constexpr (MayBeNarrow) {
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

// Each of these three runs the whole certified product of float32 scores. See TensorRoute.
void warpgroup_forward(const MatrixProducts& products, const DeviceLimits& limits,
                       const Certifier<float>& certifier);
void tall_forward(const MatrixProducts& products, const DeviceLimits& limits,
                  const Certifier<float>& certifier);
void deep_forward(const MatrixProducts& products, const DeviceLimits& limits,
                  const Certifier<float>& certifier);

}  // namespace aten_ops::native::cuda
