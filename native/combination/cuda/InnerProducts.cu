#include <ATen/core/TensorBase.h>
#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/combination/cuda/Kernels.h"
#include "native/combination/cuda/Run.cuh"
#include "native/core/PlanLog.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"

namespace aten_ops::native::cuda {
namespace {

template <typename scalar_t>
struct InnerProducts {
  Matrix<const scalar_t> a;
  Matrix<const scalar_t> b;
  ProductShape shape;
  InnerProductsPlan plan;
  SumOf<scalar_t>* parts;
};

// The runs of `count` rows from `first` on. Beyond `length` positions they hold zeros.
template <int Capacity, Access Way, typename scalar_t>
__device__ auto load_runs(const scalar_t* first, MatrixStrides strides, int count, int length) {
  using Share = Run<scalar_t, Way>;
  std::array<Share, Capacity> runs{};
  unrolled<Share::kPacks>([&](int pack) {
    const scalar_t* source =
        first + Share::position(pack) * (Way == Access::Packed ? 1 : strides.column);
    unrolled<Capacity>(Share::position(pack) < length ? count : 0, [&](int row) {
      runs[row].packs[pack] = Share::Packed::load(source);
      source += strides.row;
    });
  });
  return runs;
}

template <typename T>
__device__ T conjugate(const T& value) {
  if constexpr (c10::is_complex<T>::value) {
    return {value.real(), -value.imag()};
  } else {
    return value;
  }
}

template <typename T>
__device__ T exchange(const T& value, int distance) {
  if constexpr (c10::is_complex<T>::value) {
    return {exchange(value.real(), distance), exchange(value.imag(), distance)};
  } else {
    return __shfl_xor_sync(0xffffffffU, value, distance);
  }
}

// Sums each value over the warp, and calls use(index, sum) once for each, in some lane. At each
// step a lane gives half of its values away, so this takes one shuffle a value where five are
// usual.
template <int Distance = kWarpSize / 2, typename T, size_t Count, typename Use>
__device__ void sum_over_warp(const std::array<T, Count>& values, int first_index, const Use& use) {
  const bool is_upper = (threadIdx.x & Distance) != 0;
  if constexpr (Distance == 0) {
    unrolled<Count>([&](int i) { use(first_index + i, values[i]); });
  } else if constexpr (Count == 1) {
    const T sum = values[0] + exchange(values[0], Distance);
    sum_over_warp<Distance / 2>(std::array{sum}, first_index, [&](int index, const T& total) {
      if (!is_upper) {
        use(index, total);
      }
    });
  } else {
    constexpr int kHalf = Count / 2;
    std::array<T, kHalf> kept;
    unrolled<kHalf>([&](int i) {
      // By value, as a choice between references would move complex values to local memory.
      kept[i] = (is_upper ? T(values[i + kHalf]) : T(values[i])) +
                exchange(is_upper ? T(values[i]) : T(values[i + kHalf]), Distance);
    });
    sum_over_warp<Distance / 2>(kept, first_index + (is_upper ? kHalf : 0), use);
  }
}

// A warp makes one part of the sums of one tile.
template <typename scalar_t, Access Way, bool IsLarge>
__global__ void __launch_bounds__(kCombinationThreads)
    inner_products_kernel(const InnerProducts<scalar_t> problem) {
  using Share = Run<scalar_t, Way>;
  constexpr int kRows = inner_tile(IsLarge, sizeof(scalar_t)).rows;
  constexpr int kColumns = inner_tile(IsLarge, sizeof(scalar_t)).columns;
  const auto& [a, b, shape, plan, parts] = problem;
  const int64_t warp = int64_t{blockIdx.x} * kCombinationWarps + threadIdx.x / kWarpSize;
  const int64_t column = warp % plan.tiles_across * kColumns;
  const int64_t row = warp / plan.tiles_across % plan.tiles_down * kRows;
  const int64_t part = warp / plan.tiles_across / plan.tiles_down;
  let_next_kernel_start();
  if (part >= plan.parts) {
    return;
  }
  const int rows = at_most(shape.m - row, kRows);
  const int columns = at_most(shape.n - column, kColumns);
  const int64_t start = part * plan.part_length;

  std::array<SumOf<scalar_t>, kRows * kColumns> sums{};
  const scalar_t* next_a = a.at(row, start);
  const scalar_t* next_b = b.at(column, start);
#pragma unroll 1
  for (int rest = at_most(shape.k - start, static_cast<int>(plan.part_length)); rest > 0;
       rest -= Share::kLength) {
    const auto left = load_runs<kRows, Way>(next_a, a.strides, rows, rest);
    const auto right = load_runs<kColumns, Way>(next_b, b.strides, columns, rest);
    next_a += Share::kLength * a.strides.column;
    next_b += Share::kLength * b.strides.column;
    unrolled<Share::kPositions>([&](int k) {
      unrolled<kRows>([&](int i) {
        unrolled<kColumns>(
            [&](int j) { sums[i * kColumns + j] += left[i][k] * conjugate(right[j][k]); });
      });
    });
  }

  auto* target = parts + (part * shape.m + row) * shape.n + column;
  const int64_t pitch = shape.n;
  sum_over_warp(sums, 0, [&](int index, const SumOf<scalar_t>& sum) {
    if (index / kColumns < rows && index % kColumns < columns) {
      target[index / kColumns * pitch + index % kColumns] = sum;
    }
  });
}

template <typename scalar_t>
auto inner_kernel_for(const InnerProductsPlan& plan) {
  if (plan.access == Access::Strided) {
    return inner_products_kernel<scalar_t, Access::Strided, false>;
  }
  return plan.is_large ? inner_products_kernel<scalar_t, Access::Packed, true>
                       : inner_products_kernel<scalar_t, Access::Packed, false>;
}

bool is_made_of_packs(const at::TensorBase& matrix, int width) {
  const auto address = reinterpret_cast<intptr_t>(matrix.const_data_ptr());
  return matrix.stride(1) == 1 && matrix.size(1) % width == 0 &&
         (matrix.size(0) == 1 || matrix.stride(0) % width == 0) &&
         address % (width * matrix.element_size()) == 0;
}

}  // namespace

void inner_products(const at::TensorBase& a, const at::TensorBase& b, AddParts add_parts) {
  const c10::cuda::CUDAGuard guard(a.device());
  dispatch_inexact(a.scalar_type(), [&]<typename scalar_t>() {
    constexpr int kWidth = lane_positions(Access::Packed, sizeof(scalar_t));
    const ProductShape shape{a.size(0), a.size(1), b.size(0)};
    const bool is_packed = is_made_of_packs(a, kWidth) && is_made_of_packs(b, kWidth);
    const InnerProductsPlan plan =
        plan_inner_products(shape, sizeof(scalar_t), is_packed, device_limits(a.device()));
    log_plan("inner_products", plan, a.sizes(), " and ", b.sizes());
    launch(inner_kernel_for<scalar_t>(plan), a.device(), {plan.blocks, kCombinationThreads},
           InnerProducts<scalar_t>{matrix_of<scalar_t>(a), matrix_of<scalar_t>(b), shape, plan,
                                   static_cast<SumOf<scalar_t>*>(add_parts(plan.parts))});
  });
}

}  // namespace aten_ops::native::cuda
