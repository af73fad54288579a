#pragma once

#include "native/core/PlanLog.h"
#include "native/cuda/Workspace.h"
#include "native/cuda/device/AsyncCopy.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/products/cuda/Certify.cuh"
#include "native/products/cuda/DeviceProducts.cuh"
#include "native/products/cuda/Mma.cuh"

// The product of two batches of Blocks. cuBLAS would let the truncation in tensor cores build up
// along k, and would leave the steps after the product to another pass over memory.
//
// An Epilogue has:
//   kLeftIsTransposed, kRightIsTransposed   whether that operand is stored as depth x lines
//   kIsFine                                 see multiply()
//   operator()(item, row, column, sums)     called by a whole warp, for each block of the result
namespace aten_ops::native::cuda {

template <typename T>
struct GemmWork {
  Blocks<T> left;
  Blocks<T> right;
  ProductShape blocks;
  IndexDigit parts;
  int64_t part_depth;
  IndexDigit tiles;  // of one item
  T* partials;       // null if there is one part

  __device__ T* partial(int64_t part, int64_t item, int64_t row, int64_t column) const {
    const int64_t block = ((item * blocks.m + row) * blocks.n + column) * parts.size() + part;
    return partials + block * kBlock * kBlock;
  }
};

// In memory, the same rows of the lanes' patches lie side by side.
inline constexpr int kSumsPitch = kWarpSize * kPatch;

template <typename T>
__device__ LanePatches<T> load_sums(const T* block) {
  const T* own = block + threadIdx.x % kWarpSize * kPatch;
  return {load_lines(own, kSumsPitch), load_lines(own + kPatch * kSumsPitch, kSumsPitch)};
}

template <typename T>
__device__ void store_sums(T* block, const LanePatches<T>& sums) {
  T* own = block + threadIdx.x % kWarpSize * kPatch;
  store_lines(own, kSumsPitch, sums[0]);
  store_lines(own + kPatch * kSumsPitch, kSumsPitch, sums[1]);
}

// Copies the blocks of `Lines` lines to shared memory, one step of depth at a time.
template <typename T, bool IsTransposed, int Lines, int Threads>
class BlockStream {
 public:
  __device__ BlockStream(const Blocks<T>& blocks, int64_t item, int64_t line, int64_t depth)
      : source_((IsTransposed ? blocks.at(item, depth, line) : blocks.at(item, line, depth))
                    .vectors.data() +
                threadIdx.x),
        pitch_(blocks.columns * Block<T>::kVectors),
        lines_(at_most((IsTransposed ? blocks.columns : blocks.rows) - line, Lines)) {}

  // `target` is a shared address. A line beyond the matrix repeats the last, and reaches no result.
  __device__ void copy_next(uint32_t target) {
    const uint4* source = source_;
#pragma unroll
    for (int line = 0; line < Lines; ++line, target += sizeof(Block<T>)) {
#pragma unroll
      for (int first = 0; first < Block<T>::kVectors; first += Threads) {
        copy_async(target + first * 16U, source + first);
      }
      source += line + 1 >= lines_ ? 0 : IsTransposed ? Block<T>::kVectors : pitch_;
    }
    source_ += IsTransposed ? pitch_ : Block<T>::kVectors;
  }

 private:
  const uint4* source_;
  int64_t pitch_;
  int lines_;
};

template <typename T, size_t Count>
__device__ void carry(std::array<LanePatches<T>, Count>& sums, volatile T* totals, bool is_last) {
#pragma unroll
  for (size_t patch = 0; patch < Count * kHalves; ++patch) {
    for_each_entry([&](int i, int j) {
      volatile T& total = totals[(patch * kPatch + i) * kPatch + j];
      total = carried<T>(sums[patch / kHalves][patch % kHalves][i][j], total, is_last);
    });
  }
}

template <bool IsLarge>
inline constexpr GemmTile kGemmTile = IsLarge ? kLargeGemmTile : kSmallGemmTile;

template <bool IsLarge>
inline constexpr int kGemmThreads =
    kGemmTile<IsLarge>.warps_down * kGemmTile<IsLarge>.warps_across * kWarpSize;

// Tiles go down a band of rows before they go across, so those that run together share operands.
__device__ inline longlong2 locate_tile(int64_t tile, int64_t rows, int64_t columns) {
  constexpr int kBand = 8;
  const int64_t first_row = tile / (kBand * columns) * kBand;
  const int64_t within = tile - first_row * columns;
  const int height = at_most(rows - first_row, kBand);
  return {first_row + within % height, within / height};
}

template <typename T, bool IsLarge, typename Epilogue>
__global__ void __launch_bounds__(kGemmThreads<IsLarge>)
    gemm_kernel(const GemmWork<T> work, const __grid_constant__ Epilogue finish) {
  constexpr GemmTile kShape = kGemmTile<IsLarge>;
  constexpr int kRows = kShape.rows();
  constexpr int kColumns = kShape.columns();
  constexpr int kOwn = kShape.blocks_per_warp;
  constexpr int kStages = GemmTile::stages(sizeof(T));
  using Left = Fragment<T, Epilogue::kLeftIsTransposed>;
  using Right = Fragment<T, Epilogue::kRightIsTransposed>;
  struct Stage {
    std::array<Block<T>, kRows> left;
    std::array<Block<T>, kColumns> right;
  };
  Stage* stages = dynamic_shared_memory<Stage>();

  int64_t index = blockIdx.x;
  const int64_t part = work.parts.take(index);
  const longlong2 tile = locate_tile(work.tiles.take(index), ceil_div(work.blocks.m, kRows),
                                     ceil_div(work.blocks.n, kColumns));
  const int64_t item = index;
  const int64_t begin = part * work.part_depth;
  const int steps = static_cast<int>(std::min(work.part_depth, work.blocks.k - begin));
  const int warp_row = static_cast<int>(threadIdx.x) / kWarpSize / kColumns * kOwn;
  const int warp_column = static_cast<int>(threadIdx.x) / kWarpSize % kColumns;

  BlockStream<T, Epilogue::kLeftIsTransposed, kRows, kGemmThreads<IsLarge>> left_stream(
      work.left, item, tile.x * kRows, begin);
  BlockStream<T, Epilogue::kRightIsTransposed, kColumns, kGemmThreads<IsLarge>> right_stream(
      work.right, item, tile.y * kColumns, begin);
  const auto own_vector = shared_address(&stages[0].left[0].vectors[threadIdx.x]);
  const auto fetch = [&](unsigned step) {
    if (static_cast<int>(step) < steps) {
      const uint32_t target = own_vector + step % kStages * sizeof(Stage);
      left_stream.copy_next(target);
      right_stream.copy_next(target + sizeof(Stage::left));
    }
    commit_copies();
  };
  overlap_with_neighbours();
#pragma unroll
  for (int step = 0; step < kStages - 1; ++step) {
    fetch(step);
  }
  wait_for_groups<kStages - 2>();
  __syncthreads();

  std::array<LanePatches<T>, kOwn> sums{};
  // Only long sums touch these. A run-time index here, and volatile accesses later, keep them out
  // of the registers.
  std::array<T, sizeof(sums) / sizeof(T)> totals;
#pragma unroll 1
  for (int i = steps > kCarryPeriod ? std::ssize(totals) : 0; i > 0; --i) {
    totals[i - 1] = 0;
  }
  Left left = Left::load(stages[0].left[warp_row]);
  Right right = Right::load(stages[0].right[warp_column]);
  // Each fragment is read one product ahead of its use, so the barrier does not idle the cores.
  for (int first = 0; first < steps; first += kCarryPeriod) {
    const unsigned last = ::min(first + kCarryPeriod, steps);
#pragma unroll 1
    for (unsigned step = first; step < last; ++step) {
#pragma unroll
      for (int own = 0; own + 1 < kOwn; ++own) {
        const Left next = Left::load(stages[step % kStages].left[warp_row + own + 1]);
        add_to(sums[own], multiply<Epilogue::kIsFine>(left, right));
        left = next;
      }
      wait_for_groups<kStages - 3>();
      __syncthreads();
      const Left next_left = Left::load(stages[(step + 1) % kStages].left[warp_row]);
      const Right next_right = Right::load(stages[(step + 1) % kStages].right[warp_column]);
      fetch(step + kStages - 1);
      add_to(sums[kOwn - 1], multiply<Epilogue::kIsFine>(left, right));
      left = next_left;
      right = next_right;
    }
    if (steps > kCarryPeriod) {
      carry(sums, totals.data(), static_cast<int>(last) == steps);
    }
  }

  const int64_t column = tile.y * kColumns + warp_column;
#pragma unroll
  for (int own = 0; own < kOwn; ++own) {
    const int64_t row = tile.x * kRows + warp_row + own;
    if (row >= work.blocks.m || column >= work.blocks.n) {
      break;
    }
    if (IsLarge || work.partials == nullptr) {
      finish(item, row, column, sums[own]);
    } else {
      store_sums(work.partial(part, item, row, column), sums[own]);
    }
  }
}

// A thread block adds up the parts of one block. Its warps share them, and then take turns to hand
// their sums to the first.
inline constexpr int kMaxMergeWarps = 8;

template <typename T, typename Epilogue>
__global__ void __launch_bounds__(kMaxMergeWarps* kWarpSize)
    gemm_merge_kernel(const GemmWork<T> work, const __grid_constant__ Epilogue finish) {
  const int64_t column = blockIdx.x % work.blocks.n;
  const int64_t row = blockIdx.x / work.blocks.n % work.blocks.m;
  const int64_t item = blockIdx.x / work.blocks.n / work.blocks.m;
  const unsigned warps = blockDim.x / kWarpSize;
  const unsigned warp = threadIdx.x / kWarpSize;
  overlap_with_neighbours();
  LanePatches<T> sums{};
#pragma unroll 4
  for (int64_t part = warp; part < work.parts.size(); part += warps) {
    add_to(sums, load_sums(work.partial(part, item, row, column)));
  }
  alignas(sizeof(PatchRow<T>)) __shared__ T handed[kBlock * kBlock];
  for (unsigned turn = 1; turn < warps; ++turn) {
    if (warp == turn) {
      store_sums(handed, sums);
    }
    __syncthreads();
    if (warp == 0) {
      add_to(sums, load_sums(handed));
    }
    __syncthreads();
  }
  if (warp == 0) {
    finish(item, row, column, sums);
  }
}

// `shape` is that of the product, in elements.
template <typename T, typename Epilogue>
void launch_gemm(const MatrixProducts& products, const ProductShape& shape, const Blocks<T>& left,
                 const Blocks<T>& right, const Epilogue& finish, const DeviceLimits& limits) {
  const int64_t count = products.count();
  const GemmPlan plan = plan_gemm(count, shape, sizeof(T), limits);
  log_plan("gemm", plan, count, " of ", shape);
  const ProductShape blocks{ceil_div(shape.m, kBlock), ceil_div(shape.k, kBlock),
                            ceil_div(shape.n, kBlock)};
  const GemmTile tile = plan.is_large ? kLargeGemmTile : kSmallGemmTile;
  const int64_t tiles = ceil_div(blocks.m, tile.rows()) * ceil_div(blocks.n, tile.columns());
  const int parts = plan.split.parts;
  const int64_t results = count * blocks.m * blocks.n;
  const Workspace<T> partials(parts > 1 ? parts * results * kBlock * kBlock : 0);
  const GemmWork<T> work{
      left, right, blocks, IndexDigit(parts), plan.split.depth, IndexDigit(tiles), partials.get()};
  launch(plan.is_large ? gemm_kernel<T, sizeof(T) == 4, Epilogue> : gemm_kernel<T, false, Epilogue>,
         products.device,
         {.blocks = count * tiles * parts,
          .threads = plan.is_large ? kGemmThreads<true> : kGemmThreads<false>,
          .shared_bytes = tile.shared_bytes(sizeof(T)),
          .overlaps_previous = true},
         work, finish);
  if (parts > 1) {
    launch(gemm_merge_kernel<T, Epilogue>, products.device,
           {.blocks = results,
            .threads = kWarpSize * std::clamp(parts / 8, 1, kMaxMergeWarps),
            .overlaps_previous = true},
           work, finish);
  }
}

}  // namespace aten_ops::native::cuda
