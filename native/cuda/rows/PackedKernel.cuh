#pragma once

#include "native/cuda/device/Overlap.cuh"
#include "native/cuda/rows/Epilogue.cuh"
#include "native/cuda/rows/RegisterSlice.cuh"
#include "native/cuda/rows/StagedSlice.cuh"

namespace aten_ops::native::cuda {

template <typename Op>
struct PackedGrid {
  int rows;
  int length;
  int threads_per_row;
  int rows_per_block;
  PerOperand<char*> data;
  PerOperand<uint32_t> strides;  // from row to row, in bytes
  Totals<Op> totals;

  __device__ Row row(int index) const {
    Row result;
#pragma unroll
    for (int i = 0; i < kMaxOperands; ++i) {
      result.data[i] = data[i] + index * strides[i];
    }
    return result;
  }

  // A team reads a row's own values only when its turn comes, and would wait for each.
  __device__ void prefetch_values(int first_row, int count) const {
    constexpr int kRowsPerSector = 4;
    if constexpr (Op::kOperands > 1 + Op::kInputs) {
      for (int index = static_cast<int>(threadIdx.x) * kRowsPerSector; index < count;
           index += kPackedThreads * kRowsPerSector) {
#pragma unroll
        for (int i = 1 + Op::kInputs; i < Op::kOperands; ++i) {
          if (strides[i] != 0) {
            asm volatile("prefetch.global.L1 [%0];" ::"l"(row(first_row + index).data[i]));
          }
        }
      }
    }
  }
};

// A block's rows, copied to shared memory as one span, whatever their length and alignment.
template <typename Op>
class PackedTile {
  static constexpr int kWidth = kPackWidth<Op>;
  using input_t = typename Op::input_t;
  using output_t = typename Op::output_t;

 public:
  // The tile holds `length` elements from `source`, and has room for `capacity`.
  __device__ PackedTile(const Cursor<Op>& source, int length, int capacity)
      : global_(source), span_(make_span(source, length, phase(), kWidth)) {
    // Starting at the output's misalignment lines the packs up in both memories.
    const int region = (capacity + 2 * kWidth - 1) / kWidth * kWidth;
    auto* inputs = dynamic_shared_memory<input_t>();
    auto* outputs = reinterpret_cast<output_t*>(
        sizeof(output_t) == sizeof(input_t) ? inputs : inputs + Op::kInputs * region);
    if constexpr (sizeof(output_t) > sizeof(input_t)) {
      // The wider type goes first, as its packs need the stricter alignment.
      outputs = dynamic_shared_memory<output_t>();
      inputs = reinterpret_cast<input_t*>(outputs + region);
    }
    shared_.output = outputs + phase();
    const auto tile = [&](int i) { return inputs + i * region + phase(); };
    // The edges are stored last, as a misaligned copy runs into their place.
    const auto edge =
        has_edge() ? Chunk<Op, 1>::load(global_.advanced(edge_position())) : Chunk<Op, 1>{};
    stage_inputs<Op>([&](int i) {
      auto* slots = reinterpret_cast<Pack<input_t, kWidth>*>(tile(i) + span_.head);
      return Staging<input_t, kWidth>{slots, global_.inputs[i] + span_.head, span_.packs, thread(),
                                      kPackedThreads};
    });
#pragma unroll
    for (int i = 0; i < Op::kInputs; ++i) {
      shared_.inputs[i] = tile(i);
      if (has_edge()) {
        edge.packs[i].store(tile(i) + edge_position());
      }
    }
    wait_for_copies();
    __syncthreads();
  }

  __device__ const Cursor<Op>& start() const { return shared_; }

  __device__ void write_back() const {
    __syncthreads();
    if (has_edge()) {
      Pack<output_t, 1>::load(shared_.output + edge_position())
          .store(global_.output + edge_position());
    }
#pragma unroll 2
    for (int i = thread(); i < span_.packs; i += kPackedThreads) {
      const int j = span_.head + i * kWidth;
      Pack<output_t, kWidth>::load(shared_.output + j).store(global_.output + j);
    }
  }

 private:
  static __device__ int thread() { return static_cast<int>(threadIdx.x); }
  __device__ int phase() const { return Op::kWritesRow ? misalignment<kWidth>(global_.output) : 0; }
  // There are fewer edge elements than threads.
  __device__ bool has_edge() const { return thread() < span_.edges; }
  __device__ int edge_position() const { return span_.edge_position(thread()); }

  Cursor<Op> global_;
  Span<kWidth> span_;
  Cursor<Op> shared_;
};

// Teams take the tile's rows in turn, each into registers.
template <int Width, int Capacity, bool IsOneTurn = false, typename Op>
__device__ void process_tile(const Op& op, const PackedGrid<Op>& grid, const Cursor<Op>& tile,
                             int first_row, int rows, const WarpTeam team) {
  const int lane = static_cast<int>(threadIdx.x) & (team.size - 1);
  const int team_shift = __ffs(team.size) - 1;
  const ShortShare share = ShortShare::of<Width>(grid.length, lane, team.size);

  const WarpTeam reducers{grid.totals.team_size(team.size)};
  RowEpilogue<Op> epilogue(op, grid.totals);
  for (int turn = 0; turn < (IsOneTurn ? 1 : rows); turn += kPackedThreads >> team_shift) {
    const int index = turn + (static_cast<int>(threadIdx.x) >> team_shift);
    // An idle team may still read its row, which only shared memory has room for.
    const Cursor<Op> start =
        tile.advanced((IsOneTurn ? ::min(index, rows - 1) : index) * grid.length);
    const Row row = start.in_place_of(grid.row(first_row + ::min(index, rows - 1)));
    RegisterSlice<Op, Width, Capacity> slice;
    slice.load(start, unit_steps(), share.first, share.spacing, index < rows ? share.count : 0);
    epilogue.finish(slice, op.reduce(slice, reducers, row), row, lane == 0 && index < rows);
  }
  epilogue.close();
}

// Packed: 1 to 32 threads a row. `Width` is that of a pack if packs divide the row, else 1.
template <typename Op, int Width>
__global__ void __launch_bounds__(kPackedThreads)
    packed_rows_kernel(const Op op, const __grid_constant__ PackedGrid<Op> grid) {
  const int first_row = static_cast<int>(blockIdx.x) * grid.rows_per_block;
  const int rows = ::min(grid.rows_per_block, grid.rows - first_row);
  wait_for_previous_kernel();
  if (grid.totals.are_wanted()) {
    let_next_kernel_start();
  }
  grid.prefetch_values(first_row, rows);
  const PackedTile<Op> tile(Cursor<Op>::at(grid.row(first_row), 0, {}), rows * grid.length,
                            grid.rows_per_block * grid.length);

  // Rows of a few bytes are bound by the instructions spent per row, so they get leaner copies.
  constexpr bool kHasTinyRows = Width == 1 && sizeof(typename Op::input_t) == 2;
  if (kHasTinyRows && grid.length <= 2) {
    process_tile<1, 2>(op, grid, tile.start(), first_row, rows, WarpTeam{1});
  } else if (kHasTinyRows && grid.length <= 5) {
    process_tile<1, 5>(op, grid, tile.start(), first_row, rows, WarpTeam{1});
  } else {
    process_tile<Width, (Width > 1 ? kPackedPacks : kRunLength<Op>)>(
        op, grid, tile.start(), first_row, rows, WarpTeam{grid.threads_per_row});
  }
  if constexpr (Op::kWritesRow) {
    tile.write_back();
  }
}

// Registers: the same teams load their rows themselves. That uses memory less well, but is done
// sooner, and gives the same bits.
template <typename Op, int Width, int Capacity>
__global__ void __launch_bounds__(kPackedThreads)
    register_rows_kernel(const Op op, const __grid_constant__ PackedGrid<Op> grid) {
  const int first_row = static_cast<int>(blockIdx.x) * grid.rows_per_block;
  wait_for_previous_kernel();
  if (grid.totals.are_wanted()) {
    let_next_kernel_start();
  }
  process_tile<Width, Capacity, /*IsOneTurn=*/true>(
      op, grid, Cursor<Op>::at(grid.row(first_row), 0, {}), first_row,
      ::min(grid.rows_per_block, grid.rows - first_row), WarpTeam{grid.threads_per_row});
}

}  // namespace aten_ops::native::cuda
