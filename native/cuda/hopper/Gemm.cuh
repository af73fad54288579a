#pragma once

#include "native/core/IntMath.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/hopper/Warpgroup.cuh"

// left right^T, for batches of 16-bit matrices with dense rows. Each multiprocessor keeps one
// block. One of its threads loads boxes into a ring of stages, and two warpgroups multiply them.
// The two blocks of a cluster share the right operand.
//
// A Job says how a stage is multiplied, and what becomes of a tile. It has:
//   kRows, kColumns        of a warpgroup's tile
//   kTakesTurns            whether each warpgroup has stages of its own, and multiplies during the
//                          other's epilogue. Else they take the two halves of one stage.
//   kWarpBytes             of shared memory, for each warp's own use
//   Sums(steps, memory)    a lane's sums, with the members of PlainSums
//   prepare(place, memory)   before the product: fetches what the epilogue will need
//   operator()(place, prepared, sums, memory)   the epilogue, for a warp, even if it is beyond the
//   matrix
namespace aten_ops::native::cuda {

// `Bands` groups of kWarpgroupRows rows, summed by the tensor cores alone.
template <typename scalar_t, int Bands, int Columns>
struct PlainSums {
  // How many stages may still be multiplied when finish_step is called.
  static constexpr int kPending = 1;

  std::array<WarpSums<Columns>, Bands> bands;

  __device__ PlainSums(int /*steps*/, uint32_t /*memory*/) {
#if __CUDACC_VER_MAJOR__ < 13
    // No product reads these zeros, but without them ptxas waits for each before the next.
    bands = {};
    finish();
#endif
  }

  // The operands are the places of their boxes.
  __device__ void start_step(uint32_t left, uint32_t right, int step) {
#pragma unroll
    for (int k = 0; k < kBoxColumns; k += kInstructionDepth) {
#pragma unroll
      for (int band = 0; band < Bands; ++band) {
        start_product<scalar_t>(bands[band], left + offset_in_box(band * kWarpgroupRows, k),
                                right + offset_in_box(0, k), step > 0 || k > 0);
      }
    }
  }

  __device__ void finish_step(int /*step*/) {}

  __device__ void finish() {
#pragma unroll
    for (WarpSums<Columns>& band : bands) {
      band.pin();
    }
  }
};

// A warp's first row and column. Its rows of each further band are kWarpgroupRows below.
struct TilePlace {
  int item;
  int row;
  int column;
};

// The matrices of a batch lie one below the other. See map_boxes.
struct GemmOperand {
  const void* data;
  int64_t rows;  // of each
  int64_t pitch;
};

struct GemmTiles {
  CUtensorMap left;
  CUtensorMap right;
  int left_rows;
  int right_rows;
  int steps;
  // Counts of the clusters' tiles.
  uint32_t down;
  uint32_t across;
  uint32_t strip;
  uint32_t count;

  // Tiles go down a strip of rows before they go across, so that the strip stays in L2.
  __device__ uint3 locate(uint32_t tile) const {
    const uint32_t own = tile % (down * across);
    const uint32_t first = own / (strip * across) * strip;
    const uint32_t within = own - first * across;
    const uint32_t height = ::min(down - first, strip);
    return {tile / (down * across), first + within % height, within / height};
  }
};

template <typename Job>
class GemmPipeline {
 public:
  static constexpr int kClusterBlocks = 2;
  static constexpr int kTurns = Job::kTakesTurns ? 2 : 1;
  static constexpr int kStageRows = 2 / kTurns * Job::kRows;
  static constexpr int kRightShare = Job::kColumns / kClusterBlocks;
  static constexpr int kStageBytes = (kStageRows + Job::kColumns) * kBoxRowBytes;
  static constexpr int kJobBytes = 2 * kWarpgroupWarps * Job::kWarpBytes;
  static constexpr int kStages = (224 * 1024 - kJobBytes) / kStageBytes;

  struct Barriers {
    std::array<PhaseBarrier, kStages> filled;
    std::array<PhaseBarrier, kStages> emptied;
  };

  __device__ GemmPipeline(const GemmTiles& tiles, Barriers& barriers, uint32_t memory)
      : tiles_(tiles), barriers_(barriers), memory_(memory) {}

  __device__ void open() {
    for (int stage = 0; stage < kStages; ++stage) {
      barriers_.filled[stage].open(1);
      barriers_.emptied[stage].open(kClusterBlocks * 2 / kTurns * kWarpgroupWarps);
    }
  }

  __device__ void load_tiles() {
    for (uint32_t tile = first_tile(); tile < tiles_.count; tile += clusters()) {
      const TilePlace place = place_of(tile);
      const int left = place.item * tiles_.left_rows + place.row;
      const int right = place.item * tiles_.right_rows + place.column + rank() * kRightShare;
#pragma unroll 1
      for (int step = 0; step < tiles_.steps; ++step, next_stage()) {
        barriers_.emptied[stage_].wait(parity_ ^ 1U);
        PhaseBarrier& filled = barriers_.filled[stage_];
        filled.arrive_and_expect(kStageBytes);
        load_box(box(0), tiles_.left, left, step * kBoxColumns, filled);
        load_box_for_cluster<kClusterBlocks>(box(kStageRows + rank() * kRightShare), tiles_.right,
                                             right, step * kBoxColumns, filled);
      }
    }
  }

  // `group` is 0 or 1.
  __device__ void multiply_tiles(int group, const Job& job) {
    const int first_row = Job::kTakesTurns ? 0 : group * Job::kRows;
    const int turn = group % kTurns;
    skip_stages(turn * tiles_.steps);
    for (uint32_t tile = first_tile() + turn * clusters(); tile < tiles_.count;
         tile += kTurns * clusters()) {
      TilePlace place = place_of(tile);
      place.row += first_row + warp() % kWarpgroupWarps * kWarpRows;
      const auto prepared = job.prepare(place, own_memory());
      if (Job::kTakesTurns && tile != first_tile()) {
        wait_at(1 + group, 2 * kWarpgroupThreads);
      }
      Sums sums(tiles_.steps, own_memory());
      multiply(sums, first_row, [&] {
        if (Job::kTakesTurns && tile + clusters() < tiles_.count) {
          pass(2 - group, 2 * kWarpgroupThreads);
        }
      });
      skip_stages((kTurns - 1) * tiles_.steps);
      job(place, prepared, sums, own_memory());
      __syncwarp();
    }
    wait_for_box_stores();
  }

 private:
  using Sums = typename Job::Sums;

  static __device__ int warp() { return static_cast<int>(threadIdx.x) / kWarpSize; }
  static __device__ int rank() { return static_cast<int>(blockIdx.x) % kClusterBlocks; }
  static __device__ uint32_t first_tile() { return blockIdx.x / kClusterBlocks; }
  static __device__ uint32_t clusters() { return gridDim.x / kClusterBlocks; }

  __device__ TilePlace place_of(uint32_t tile) const {
    const auto [item, down, across] = tiles_.locate(tile);
    return {static_cast<int>(item), static_cast<int>(down * kClusterBlocks + rank()) * kStageRows,
            static_cast<int>(across) * Job::kColumns};
  }

  __device__ uint32_t own_memory() const {
    return memory_ + kStages * kStageBytes + warp() * Job::kWarpBytes;
  }

  // The current stage has the left operand's rows, and then the right one's.
  __device__ uint32_t box(int row) const {
    return memory_ + stage_ * kStageBytes + row * kBoxRowBytes;
  }

  __device__ void next_stage() {
    stage_ = stage_ + 1 == kStages ? 0 : stage_ + 1;
    parity_ ^= stage_ == 0 ? 1 : 0;
  }

  __device__ void skip_stages(uint32_t count) {
    parity_ ^= (stage_ + count) / kStages % 2;
    stage_ = (stage_ + count) % kStages;
  }

  // Both blocks load into each stage, so both must hear that it is free.
  __device__ void release(uint32_t stages_ago) {
    if (threadIdx.x % kWarpSize < kClusterBlocks) {
      const uint32_t stage = stage_ - stages_ago + (stage_ < stages_ago ? kStages : 0);
      barriers_.emptied[stage].arrive_in(threadIdx.x % kWarpSize);
    }
  }

  // Calls `when_started` once the last products are under way.
  template <typename Callback>
  __device__ void multiply(Sums& sums, int first_row, const Callback& when_started) {
#pragma unroll 1
    for (int step = 0; step < tiles_.steps; ++step, next_stage()) {
      barriers_.filled[stage_].wait(parity_);
      begin_products();
      sums.start_step(place_of_operand(box(first_row)), place_of_operand(box(kStageRows)), step);
      commit_products();
      wait_for_products<Sums::kPending>();
      if (step >= Sums::kPending) {
        release(Sums::kPending);
      }
      sums.finish_step(step);
    }
    when_started();
    if constexpr (Sums::kPending > 0) {
      wait_for_products<0>();
      release(1);
    }
    sums.finish();
  }

  const GemmTiles& tiles_;
  Barriers& barriers_;
  uint32_t memory_;
  uint32_t stage_ = 0;
  uint32_t parity_ = 0;
};

template <typename Job>
__global__ void __launch_bounds__(3 * kWarpgroupThreads, 1)
    warpgroup_gemm_kernel(const __grid_constant__ GemmTiles tiles,
                          const __grid_constant__ Job job) {
  extern __shared__ __align__(kBoxAlignment) unsigned char gemm_memory[];
  __shared__ typename GemmPipeline<Job>::Barriers barriers;
  GemmPipeline<Job> pipeline(tiles, barriers, shared_address(gemm_memory));
  if (threadIdx.x == 0) {
    pipeline.open();
  }
  sync_cluster();
  wait_for_previous_kernel();
  // The shuffle shows the compiler that a warp agrees on it.
  const int group = __shfl_sync(0xffffffffU, static_cast<int>(threadIdx.x) / kWarpgroupThreads, 0);
  // Each branch ends by waiting for the other block, which may still write to this one's barriers.
  if (group == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    if (threadIdx.x % kWarpgroupThreads == 0) {
      pipeline.load_tiles();
    }
    __syncwarp();
    sync_cluster();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    pipeline.multiply_tiles(group, job);
    sync_cluster();
  }
}

// No size is 0, and the rows of all items, like the depth, are at most kMaxWarpgroupSide.
template <typename Job>
void launch_warpgroup_gemm(c10::Device device, int64_t items, const GemmOperand& left,
                           const GemmOperand& right, int64_t depth, const Job& job) {
  using Pipeline = GemmPipeline<Job>;
  // A third of an H100's L2, in which data that all multiprocessors read lies twice.
  constexpr int64_t kStripBytes = 16 << 20;
  constexpr int kClusterRows = Pipeline::kClusterBlocks * Pipeline::kStageRows;
  const int64_t down = ceil_div(left.rows, kClusterRows);
  const int64_t across = ceil_div(right.rows, Job::kColumns);
  const int64_t count = items * down * across;
  check_grid({count, 0});
  const int64_t tallest = std::max<int64_t>(kStripBytes / (kClusterRows * depth * 2), 8);
  const GemmTiles tiles{
      map_boxes(left.data, items * left.rows, depth, left.pitch, Pipeline::kStageRows),
      map_boxes(right.data, items * right.rows, depth, right.pitch, Pipeline::kRightShare),
      static_cast<int>(left.rows),
      static_cast<int>(right.rows),
      static_cast<int>(ceil_div(depth, kBoxColumns)),
      static_cast<uint32_t>(down),
      static_cast<uint32_t>(across),
      static_cast<uint32_t>(ceil_div(down, ceil_div(down, tallest))),
      static_cast<uint32_t>(count)};
  const int64_t clusters = device_limits(device).multiprocessors / Pipeline::kClusterBlocks;
  launch(warpgroup_gemm_kernel<Job>, device,
         {.blocks = std::min(clusters, count) * Pipeline::kClusterBlocks,
          .threads = 3 * kWarpgroupThreads,
          .shared_bytes = Pipeline::kStages * Pipeline::kStageBytes + Pipeline::kJobBytes,
          .cluster_blocks = Pipeline::kClusterBlocks,
          .overlaps_previous = true},
         tiles, job);
}

}  // namespace aten_ops::native::cuda
