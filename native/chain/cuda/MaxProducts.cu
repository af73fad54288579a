#include <c10/cuda/CUDAGuard.h>

#include "native/chain/Work.h"
#include "native/chain/cuda/Kernels.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"

// A step of Viterbi's algorithm for many states. Unlike max_matmul it finds no index and minds no
// NaN, which leaves four instructions a term.
namespace aten_ops::native::cuda {
namespace {

// The outputs of a thread. The warps of a block share out the terms of the same outputs.
constexpr int kProductRows = 8;
constexpr int kProductColumns = 2;
constexpr int kProductWarps = 8;
constexpr int kGroup = 4;  // of terms whose loads go together
constexpr int kBlockColumns = kProductColumns * kWarpSize;

__global__ void __launch_bounds__(kProductWarps* kWarpSize, 4)
    max_products_kernel(const chain::MaxProducts products, int row_blocks, int column_blocks) {
  static_assert(kProductRows == kProductWarps);
  __shared__ alignas(16) double parts[kProductWarps][kProductRows][kBlockColumns];
  overlap_with_neighbours();
  const auto states = static_cast<int>(products.states);
  const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
  const int warp = static_cast<int>(threadIdx.x) / kWarpSize;
  const int64_t first_row = int64_t{blockIdx.x % row_blocks} * kProductRows;
  const int first_column =
      static_cast<int>(blockIdx.x / row_blocks % column_blocks) * kBlockColumns;
  const int64_t group = blockIdx.x / row_blocks / column_blocks;

  // What lies past an edge repeats the edge, or is -inf.
  std::array<int, kProductColumns> columns;
  std::array<std::array<double, kProductColumns>, kProductRows> best;
#pragma unroll
  for (int c = 0; c < kProductColumns; ++c) {
    columns[c] = ::min(first_column + c * kWarpSize + lane, states - 1);
  }
#pragma unroll
  for (auto& each : best) {
    each.fill(-kInfinity<double>);
  }
  // A warp first uses its share of `parts` for the vectors, two rows to a load.
  auto* const staged = reinterpret_cast<double2*>(parts[warp]);
  const int share = (states + kProductWarps * kGroup - 1) / (kProductWarps * kGroup) * kGroup;
  const int end = ::min((warp + 1) * share, states);
  for (int first = warp * share; first < end; first += kWarpSize) {
    const auto entry = [&](int r) {
      const int64_t row = group * products.rows + std::min(first_row + r, products.rows - 1);
      return first + lane < end ? products.vectors[row * states + first + lane]
                                : -kInfinity<double>;
    };
#pragma unroll
    for (int r = 0; r < kProductRows; r += 2) {
      staged[r / 2 * kWarpSize + lane] = {entry(r), entry(r + 1)};
    }
    __syncwarp();
    const double* const table =
        products.tables + group * products.table_stride + int64_t{first} * states;
    const int count = ::min(end - first, kWarpSize);
#pragma unroll 1
    for (int i = 0; i < count; i += kGroup) {
      std::array<std::array<double, kProductColumns>, kGroup> scores;
#pragma unroll
      for (int k = 0; k < kGroup * kProductColumns; ++k) {
        const int row = ::min(i + k / kProductColumns, count - 1);
        scores[k / kProductColumns][k % kProductColumns] =
            __ldg(table + (row * states + columns[k % kProductColumns]));
      }
#pragma unroll
      for (int k = 0; k < kGroup * kProductRows; ++k) {
        const int r = k % kProductRows;
        const double2 pair = staged[r / 2 * kWarpSize + i + k / kProductRows];
#pragma unroll
        for (int c = 0; c < kProductColumns; ++c) {
          const double term = (r % 2 == 0 ? pair.x : pair.y) + scores[k / kProductRows][c];
          best[r][c] = term > best[r][c] ? term : best[r][c];
        }
      }
    }
    __syncwarp();
  }

#pragma unroll
  for (int r = 0; r < kProductRows; ++r) {
#pragma unroll
    for (int c = 0; c < kProductColumns; ++c) {
      parts[warp][r][c * kWarpSize + lane] = best[r][c];
    }
  }
  __syncthreads();
  const int64_t row = first_row + warp;
  for (int column = lane; column < kBlockColumns; column += kWarpSize) {
    if (row < products.rows && first_column + column < states) {
      products.sums[(group * products.rows + row) * states + first_column + column] =
          SerialTeam{}.max(kProductWarps, [&](int64_t part) { return parts[part][warp][column]; });
    }
  }
}

}  // namespace

void chain_max_products(c10::Device device, const chain::MaxProducts& products) {
  const c10::cuda::CUDAGuard guard(device);
  const int64_t row_blocks = ceil_div(products.rows, kProductRows);
  const int64_t column_blocks = ceil_div(products.states, kBlockColumns);
  launch(max_products_kernel, device,
         {.blocks = products.groups * row_blocks * column_blocks,
          .threads = kProductWarps * kWarpSize},
         products, static_cast<int>(row_blocks), static_cast<int>(column_blocks));
}

}  // namespace aten_ops::native::cuda
