#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/chain/Work.h"
#include "native/chain/cuda/Kernels.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"

// A step of Viterbi's algorithm for many states. Unlike max_matmul it finds no index and minds no
// NaN, which leaves four instructions a term.
namespace aten_ops::native::cuda {
namespace {

// A thread has `Rows` outputs in each of two columns. The warps of a block share out the terms of
// the same outputs.
constexpr int kProductColumns = 2;
constexpr int kProductWarps = 8;
constexpr int kGroup = 2;  // of terms that one load of a vector serves
constexpr int kBlockColumns = kProductColumns * kWarpSize;

template <int Rows>
__global__ void __launch_bounds__(kProductWarps* kWarpSize, 2)
    max_products_kernel(const chain::MaxProducts products, int row_blocks, int column_blocks) {
  using Scores = std::array<std::array<double, kProductColumns>, kGroup>;
  // For a warp's stretch of the vectors, and at the end for some rows of its results.
  __shared__ double2 memory[kProductWarps][kProductWarps * kBlockColumns / 2];
  overlap_with_neighbours();
  const auto states = static_cast<int>(products.states);
  const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
  const int warp = static_cast<int>(threadIdx.x) / kWarpSize;
  const int64_t first_row = int64_t{blockIdx.x % row_blocks} * Rows;
  const int first_column =
      static_cast<int>(blockIdx.x / row_blocks % column_blocks) * kBlockColumns;
  const int64_t group = blockIdx.x / row_blocks / column_blocks;
  auto* const own = reinterpret_cast<double*>(memory[warp]);

  // What lies past an edge repeats the edge.
  const double* const table = products.tables + group * products.table_stride;
  const auto load = [&](int first) {
    Scores scores;
#pragma unroll
    for (int k = 0; k < kGroup * kProductColumns; ++k) {
      const int64_t i = ::min(first + k / kProductColumns, states - 1);
      const int j = ::min(first_column + k % kProductColumns * kWarpSize + lane, states - 1);
      scores[k / kProductColumns][k % kProductColumns] = __ldg(table + i * states + j);
    }
    return scores;
  };
  std::array<std::array<double, kProductColumns>, Rows> best;
#pragma unroll
  for (auto& each : best) {
    each.fill(-kInfinity<double>);
  }
  const int share = (states + kProductWarps * kGroup - 1) / (kProductWarps * kGroup) * kGroup;
  const int end = ::min((warp + 1) * share, states);
  Scores upcoming = load(warp * share);
  for (int first = warp * share; first < end; first += kWarpSize) {
#pragma unroll 4
    for (int r = 0; r < Rows; ++r) {
      const int64_t row = group * products.rows + std::min(first_row + r, products.rows - 1);
      own[r * kWarpSize + lane] = products.vectors[row * states + ::min(first + lane, states - 1)];
    }
    __syncwarp();
#pragma unroll 1
    for (int i = 0; i < ::min(end - first, kWarpSize); i += kGroup) {
      const Scores scores = upcoming;
      upcoming = load(first + i + kGroup);
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        const double2 pair = memory[warp][(r * kWarpSize + i) / 2];
#pragma unroll
        for (int c = 0; c < kProductColumns; ++c) {
          for (const double term : {pair.x + scores[0][c], pair.y + scores[1][c]}) {
            best[r][c] = term > best[r][c] ? term : best[r][c];
          }
        }
      }
    }
    __syncwarp();
  }

#pragma unroll
  for (int first = 0; first < Rows; first += kProductWarps) {
    __syncthreads();
#pragma unroll
    for (int r = first; r < std::min(first + kProductWarps, Rows); ++r) {
#pragma unroll
      for (int c = 0; c < kProductColumns; ++c) {
        own[(r - first) * kBlockColumns + c * kWarpSize + lane] = best[r][c];
      }
    }
    __syncthreads();
    const int64_t row = first_row + first + warp;
    for (int column = lane; column < kBlockColumns; column += kWarpSize) {
      if (first + warp < Rows && row < products.rows && first_column + column < states) {
        products.sums[(group * products.rows + row) * states + first_column + column] =
            SerialTeam{}.max(kProductWarps, [&](int64_t part) {
              return reinterpret_cast<const double*>(memory[part])[warp * kBlockColumns + column];
            });
      }
    }
  }
}

}  // namespace

void chain_max_products(c10::Device device, const chain::MaxProducts& products) {
  const c10::cuda::CUDAGuard guard(device);
  const int64_t column_blocks = ceil_div(products.states, kBlockColumns);
  const auto blocks = [&](int rows) {
    return products.groups * ceil_div(products.rows, rows) * column_blocks;
  };
  // That of the busiest multiprocessor. Loading the table costs about as much as two rows, and
  // more than 13 rows leave the registers.
  const auto time = [&](int rows) {
    return ceil_div(blocks(rows), device_limits(device).multiprocessors) * (rows + 2);
  };
  dispatch_width<4, 8, 13>(std::ranges::min({4, 8, 13}, {}, time), [&]<int Rows>() {
    launch(
        max_products_kernel<Rows>, device,
        {.blocks = blocks(Rows), .threads = kProductWarps * kWarpSize, .overlaps_previous = true},
        products, static_cast<int>(ceil_div(products.rows, Rows)), static_cast<int>(column_blocks));
  });
}

}  // namespace aten_ops::native::cuda
