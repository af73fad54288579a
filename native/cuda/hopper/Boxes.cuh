#pragma once

#include <array>

#include "native/cuda/Driver.h"
#include "native/cuda/Geometry.h"
#include "native/cuda/hopper/Barriers.cuh"

// Bulk copies (TMA) of boxes: some rows of kBoxColumns 16-bit elements. In shared memory a box is
// aligned to kBoxAlignment, and pack p of row r lies at place p ^ (r % 8), so that no access
// conflicts. What lies outside the matrix is read as 0, and is not written.
namespace aten_ops::native::cuda {

inline constexpr int kBoxColumns = 64;
inline constexpr int kBoxRowBytes = 128;
inline constexpr int kBoxAlignment = 1024;

// `data` and the pitch, which is in elements, are aligned to kPackBytes.
inline CUtensorMap map_boxes(const void* data, int64_t rows, int64_t columns, int64_t pitch,
                             int box_rows) {
  static const auto encode =
      driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const std::array sizes{static_cast<cuuint64_t>(columns), static_cast<cuuint64_t>(rows)};
  const cuuint64_t pitch_bytes = 2 * pitch;
  const std::array<cuuint32_t, 2> box{kBoxColumns, static_cast<cuuint32_t>(box_rows)};
  const std::array<cuuint32_t, 2> steps{1, 1};
  CUtensorMap map{};
  const CUresult status = encode(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, const_cast<void*>(data), sizes.data(), &pitch_bytes,
      box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  TORCH_CHECK(status == CUDA_SUCCESS, "aten_ops: the CUDA driver refused a tensor map of ", rows,
              " by ", columns, ", with error ", static_cast<int>(status));
  return map;
}

__device__ inline void load_box(uint32_t target, const CUtensorMap& map, int row, int column,
                                const PhaseBarrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];"
      :
      : "r"(target), "l"(&map), "r"(column), "r"(row), "r"(arrival.address())
      : "memory");
}

// To the same place in each of the cluster's blocks, with one read of L2.
template <int Blocks>
__device__ void load_box_for_cluster(uint32_t target, const CUtensorMap& map, int row, int column,
                                     const PhaseBarrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
      :
      : "r"(target), "l"(&map), "r"(column), "r"(row), "r"(arrival.address()),
        "h"(uint16_t{(1U << Blocks) - 1})
      : "memory");
}

// Takes a warp's 16 rows of results to a matrix, through a box of its own. Its lanes' stores would
// each write half a sector. pair(p) is a lane's entries 2p and 2p + 1 of WarpSums, as one word.
template <int Columns, typename Pairs>
__device__ void store_through_box(const CUtensorMap& map, int row, int column, uint32_t box,
                                  const Pairs& pair) {
  const uint32_t lane = threadIdx.x % kWarpSize;
#pragma unroll
  for (int first = 0; first < Columns; first += kBoxColumns) {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    __syncwarp();
#pragma unroll
    for (int pack = 0; pack < kBoxRowBytes / kPackBytes; pack += 2) {
      const int p = first / 4 + 2 * pack;
      const uint32_t place = (pack + lane / 16) ^ (lane % 8);
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                   :
                   : "r"(box + lane % 16 * kBoxRowBytes + place * kPackBytes), "r"(pair(p)),
                     "r"(pair(p + 1)), "r"(pair(p + 2)), "r"(pair(p + 3))
                   : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    if (lane == 0) {
      asm volatile(
          "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
          "cp.async.bulk.commit_group;"
          :
          : "l"(&map), "r"(column + first), "r"(row), "r"(box)
          : "memory");
    }
  }
}

// Before the block ends.
__device__ inline void wait_for_box_stores() {
  asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}

}  // namespace aten_ops::native::cuda
