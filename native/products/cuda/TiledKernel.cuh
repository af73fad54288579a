#pragma once

#include "native/cuda/device/Overlap.cuh"
#include "native/products/cuda/Reduction.cuh"

// The direct kernel for large shapes. A block has a tile of outputs and a thread a patch, and
// slices of the operands pass through shared memory.
namespace aten_ops::native::cuda {

inline constexpr int kTilePatches = kTile / kPatch;  // along each side

template <typename Reduction>
struct Tile {
  using T = typename Reduction::T;
  using State = typename Reduction::State;

  // Four planes of a slice fit static shared memory.
  static constexpr int kDepth = 128 / sizeof(T);
  static constexpr int kDepthPatches = kDepth / kPatch;
  static constexpr int kPlaneSlots = kDepthPatches * (kTilePatches + 1);
  // A buffer is the right operand's plane, and then the left one's: two, if it is a weight.
  static constexpr int kBufferPlanes = State::kMainLoop == MainLoop::Sparse ? 3 : 2;
  static constexpr int kBuffers = State::kMainLoop == MainLoop::MaxThenSum ? 2 : 1;

  const Reduction& reduction;
  const DirectWork<State>& work;
  int64_t item;
  int64_t part;
  int64_t row;
  int64_t column;

  // Both operands are held as depth x lines.
  static __device__ Plane<T> plane(int buffer, int number) {
    __shared__ typename Plane<T>::Slot slots[kBuffers * kBufferPlanes][kPlaneSlots];
    return {slots[buffer * kBufferPlanes + number], kTilePatches + 1};
  }
  static __device__ Plane<T> right(int buffer = 0) { return plane(buffer, 0); }
  static __device__ Plane<T> left(int buffer = 0) { return plane(buffer, 1); }

  __device__ int64_t begin() const { return part * work.part_depth; }
  __device__ int64_t end() const { return work.part_end(part); }
  __device__ int patches_from(int64_t k0) const {
    return (at_most(end() - k0, kDepth) + kPatch - 1) / kPatch;
  }

  __device__ PatchPlace place(int i, int j) const {
    return PatchPlace::in(work.shape.m, work.shape.n, row + i, column + j);
  }

  // Each half of the block loads one operand. The whole block calls this, once it has finished
  // reading `buffer`.
  __device__ void load(int buffer, int64_t k0) const {
    const bool is_left = threadIdx.x < kDirectThreads / 2;
    const int index = static_cast<int>(threadIdx.x) % (kDirectThreads / 2);
    const MatrixStrides strides =
        is_left ? reduction.left_strides().transposed() : reduction.right_strides();
    const bool is_lengthwise = strides.row < strides.column;
    const int k = is_lengthwise ? index % kDepthPatches : index / kTilePatches;
    const int line = is_lengthwise ? index / kDepthPatches : index % kTilePatches;
    const bool has_patch = index < kDepthPatches * kTilePatches;
    if (has_patch && is_left) {
      store_left(buffer, k, line,
                 reduction.template left<kPatch>(
                     PatchPlace::in(work.shape.m, end(), row + line * kPatch, k0 + k * kPatch)));
    } else if (has_patch) {
      right(buffer).store(k, line,
                          reduction.template right<kPatch>(PatchPlace::in(
                              end(), work.shape.n, k0 + k * kPatch, column + line * kPatch)));
    }
    __syncthreads();
  }

 private:
  template <typename Value>
  static __device__ void store_left(int buffer, int k, int line, const Patch<Value>& patch) {
    const auto store = [&](int number, const auto& part_of) {
      plane(buffer, number).store(k, line, make_patch([&](int i, int j) {
                                    return part_of(patch[j][i]);
                                  }));
    };
    if constexpr (State::kMainLoop == MainLoop::Sparse) {
      store(1, [](const Value& weight) { return weight.shift; });
      store(2, [](const Value& weight) { return weight.coefficient; });
    } else {
      // BestPatch compares bits, and adding 0 leaves no term that is -0.
      store(1, [](T score) { return State::kMainLoop == MainLoop::BestPatch ? score + 0 : score; });
    }
  }
};

// `Size` entries of row k of a patch, from `line` on.
template <int Size, typename T>
__device__ Pack<T, Size> read_lines(const Plane<T>& plane, int patch, int k, int line) {
  if constexpr (Size == 1) {
    return {plane.entry(patch * kPatch + k, line)};
  } else {
    return plane.row(patch, line / kPatch, k);
  }
}

// Each main loop computes and delivers the `wanted` outputs from (i0, j0) of the tile on. The whole
// block calls it.

// Adding is bound by the exponential's unit, and previewing leaves that idle. So one loop adds a
// slice and previews the next.
template <int Size, typename Reduction>
  requires(Reduction::State::kMainLoop == MainLoop::MaxThenSum)
__device__ void main_loop(const Tile<Reduction>& tile, int i0, int j0, PatchMask wanted) {
  Patch<typename Reduction::State, Size> states;
  const auto visit = [&](int buffer, int patch, int k, const auto& body) {
    const auto x = read_lines<Size>(tile.left(buffer), patch, k, i0);
    const auto y = read_lines<Size>(tile.right(buffer), patch, k, j0);
    for_each_entry<Size>([&](int i, int j) { body(states[i][j], x[i], y[j]); });
  };
  const auto preview = [](auto& state, auto x, auto y) { state.preview(x, y); };
  const bool is_active = __any_sync(0xffffffffU, wanted.any()) != 0;

  tile.load(0, tile.begin());
#pragma unroll 1
  for (int k = 0; k < tile.patches_from(tile.begin()) * kPatch; ++k) {
    visit(0, k / kPatch, k % kPatch, preview);
  }
  int buffer = 0;
  for (int64_t k0 = tile.begin(); k0 < tile.end(); k0 += tile.kDepth, buffer ^= 1) {
    tile.load(buffer ^ 1, k0 + tile.kDepth);
    for_each_entry<Size>([&](int i, int j) { states[i][j].begin_slice(); });
    const int patches = is_active ? tile.patches_from(k0) : 0;
#pragma unroll 1
    for (int patch = 0; patch < patches; ++patch) {
#pragma unroll(sizeof(typename Reduction::T) == 4 ? kPatch : 1)
      for (int k = 0; k < kPatch; ++k) {
        visit(buffer, patch, k, [](auto& state, auto x, auto y) { state.add(x, y, 0); });
        visit(buffer ^ 1, patch, k, preview);
      }
    }
    for_each_entry<Size>([&](int i, int j) { states[i][j].end_slice(); });
    __syncthreads();
  }
  if (wanted.any()) {
    tile.work.deliver(tile.reduction, tile.part, tile.item, tile.place(i0, j0), states, wanted);
  }
}

// Tracking the index of each term would double the cost of a maximum. This tracks only which patch
// of k last raised it, and reads those terms again at the end.
template <int Size, typename Reduction>
  requires(Reduction::State::kMainLoop == MainLoop::BestPatch)
__device__ void main_loop(const Tile<Reduction>& tile, int i0, int j0, PatchMask /*wanted*/) {
  using State = typename Reduction::State;
  auto best = make_patch([](int /*i*/, int /*j*/) { return State{}.result(); });
  Patch<uint32_t> best_runs{};
  uint32_t run = 0;
  for (int64_t k0 = tile.begin(); k0 < tile.end(); k0 += tile.kDepth) {
    tile.load(0, k0);
    const int patches = tile.patches_from(k0);
#pragma unroll 1
    for (int patch = 0; patch < patches; ++patch, ++run) {
      const auto x = tile.left().load(patch, i0 / kPatch);
      const auto y = tile.right().load(patch, j0 / kPatch);
      for_each_entry([&](int i, int j) {
        const auto before = best[i][j];
#pragma unroll
        for (int k = 0; k < kPatch; ++k) {
          best[i][j] = State::better(best[i][j], x[k][i] + y[k][j]);
        }
        best_runs[i][j] = State::are_same(best[i][j], before) ? best_runs[i][j] : run;
      });
    }
    __syncthreads();
  }

  // Through shared memory, so that adjacent threads finish adjacent outputs.
  using Slot = typename Plane<typename Reduction::T>::Slot;
  static_assert(sizeof(uint32_t) * kTile * kTile <=
                sizeof(Slot) * 2 * Tile<Reduction>::kPlaneSlots);
  auto* runs = reinterpret_cast<uint32_t*>(tile.right().slots);
  store_lines(runs + i0 * kTile + j0, kTile, best_runs);
  __syncthreads();
#pragma unroll 2
  for (int output = static_cast<int>(threadIdx.x); output < kTile * kTile;
       output += kDirectThreads) {
    const PatchPlace place = tile.place(output / kTile, output % kTile);
    if (place.is_empty()) {
      continue;
    }
    const int64_t first = tile.begin() + int64_t{runs[output]} * kPatch;
    const int depth = at_most(tile.end() - first, kPatch);
    const auto y = tile.reduction.template right<1>({first, place.column, depth, 1});
    const auto x = tile.reduction.template left<1>({place.row, first, 1, depth});
    Patch<State, 1> state;
#pragma unroll
    for (int k = 0; k < kPatch; ++k) {
      state[0][0].add(x[0][k], y[k][0], first + k);
    }
    tile.work.deliver(tile.reduction, tile.part, tile.item, place, state, {});
  }
}

// A warp skips each k at which all its rows have a coefficient of 0.
template <int Size, typename Reduction>
  requires(Reduction::State::kMainLoop == MainLoop::Sparse)
__device__ void main_loop(const Tile<Reduction>& tile, int i0, int j0, PatchMask wanted) {
  constexpr int kWarpRows = kWarpSize / kTilePatches * kPatch;
  const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
  const auto coefficients = tile.plane(0, 2);
  auto states = tile.reduction.template start<kPatch, kPatch>(tile.place(i0, j0));
  const auto add = [&](int patch, int k) {
    const auto shift = read_lines<kPatch>(tile.left(), patch, k, i0);
    const auto coefficient = read_lines<kPatch>(coefficients, patch, k, i0);
    const auto y = read_lines<kPatch>(tile.right(), patch, k, j0);
    for_each_entry([&](int i, int j) { states[i][j].add({shift[i], coefficient[i]}, y[j], 0); });
  };
  for (int64_t k0 = tile.begin(); k0 < tile.end(); k0 += tile.kDepth) {
    tile.load(0, k0);
    bool matters = false;
#pragma unroll
    for (int i = 0; i < kWarpRows; ++i) {
      matters =
          matters || coefficients.entry(lane % tile.kDepth, i0 / kWarpRows * kWarpRows + i) != 0;
    }
    const unsigned todo = __ballot_sync(0xffffffffU, matters && lane < tile.kDepth);
    // A plain loop runs a third faster, so it also takes the nearly dense slices.
    if (sizeof(typename Reduction::T) == 4 && __popc(todo) > 3 * tile.kDepth / 4) {
#pragma unroll 1
      for (int patch = 0; patch < tile.kDepthPatches; ++patch) {
        for_each_entry<1, kPatch>([&](int /*i*/, int k) { add(patch, k); });
      }
    } else {
#pragma unroll 1
      for (unsigned rest = todo; rest != 0; rest &= rest - 1) {
        const unsigned k = __ffs(static_cast<int>(rest)) - 1;
        add(k / kPatch, k % kPatch);
      }
    }
    if (todo != 0) {
      for_each_entry([&](int i, int j) { states[i][j].end_slice(); });
    }
    __syncthreads();
  }
  if (wanted.any()) {
    tile.work.deliver(tile.reduction, tile.part, tile.item, tile.place(i0, j0), states, wanted);
  }
}

// If few outputs of the tile are wanted, deals them out one to a thread, computes them in rounds,
// and returns true. The whole block calls this.
template <typename Reduction>
__device__ bool compute_if_few(const Tile<Reduction>& tile, int i0, int j0, PatchMask wanted) {
  // A round takes about a quarter of the time of the whole tile.
  constexpr int kFew = 3 * kDirectThreads;
  __shared__ uint16_t list[kFew];
  __shared__ int count;
  if (threadIdx.x == 0) {
    count = 0;
  }
  __syncthreads();
  // The order of the list varies, but no result depends on it.
  int place = atomicAdd(&count, __popc(wanted.bits));
  for (unsigned rest = wanted.bits; rest != 0 && place < kFew; rest &= rest - 1) {
    const int entry = __ffs(static_cast<int>(rest)) - 1;
    list[place++] = (i0 + entry / kPatch) * kTile + j0 + entry % kPatch;
  }
  __syncthreads();
  if (count > kFew) {
    return false;
  }
  for (int first = 0; first < count; first += kDirectThreads) {
    const bool has_one = first + static_cast<int>(threadIdx.x) < count;
    const int output = has_one ? list[first + threadIdx.x] : 0;
    main_loop<1>(tile, output / kTile, output % kTile, {has_one ? 1U : 0U});
  }
  return true;
}

struct TileGrid {
  IndexDigit columns;
  IndexDigit rows;

  explicit TileGrid(const ProductShape& shape)
      : columns(ceil_div(shape.n, kTile)), rows(ceil_div(shape.m, kTile)) {}

  int64_t blocks(int64_t count) const { return count * rows.size() * columns.size(); }
};

template <typename Reduction>
constexpr int kTiledBlocksPerMultiprocessor =
    direct_blocks_per_multiprocessor(sizeof(typename Reduction::T)) +
    (Reduction::State::kMainLoop == MainLoop::BestPatch ? 1 : 0);

// Where the part of a tile with this index is.
struct TilePart {
  int64_t part;
  int64_t column;
  int64_t row;
  int64_t item;

  template <typename Work>
  __device__ TilePart(const Work& work, const TileGrid& grid, int64_t index)
      : part(work.parts.take(index)),
        column(grid.columns.take(index) * kTile),
        row(grid.rows.take(index) * kTile),
        item(index) {}
};

// Whether any of this block's tiles has a flag. Four threads look at each.
template <typename Work>
__device__ bool has_flagged_tile(const Work& work, const TileGrid& grid, int64_t count) {
  bool is_flagged = false;
  for (int64_t index = blockIdx.x + int64_t{threadIdx.x / 4} * gridDim.x; index < count;
       index += int64_t{kDirectThreads / 4} * gridDim.x) {
    const TilePart tile(work, grid, index);
    is_flagged |=
        work.is_in_play(tile.item, PatchPlace::in(work.shape.m, work.shape.n,
                                                  tile.row + threadIdx.x / 2 % 2 * kBlock,
                                                  tile.column + threadIdx.x % 2 * kBlock));
  }
  return __syncthreads_or(is_flagged) != 0;
}

template <typename Reduction>
__device__ void reduce_tile(const DirectWork<typename Reduction::State>& work,
                            const TilePart& own) {
  const int i0 = static_cast<int>(threadIdx.x) / kTilePatches * kPatch;
  const int j0 = static_cast<int>(threadIdx.x) % kTilePatches * kPatch;
  const PatchPlace place =
      PatchPlace::in(work.shape.m, work.shape.n, own.row + i0, own.column + j0);
  if (work.redo_flags.exist() && __syncthreads_or(work.is_in_play(own.item, place)) == 0) {
    return;
  }
  const Reduction reduction{work.products[own.item]};
  const Tile<Reduction> tile{reduction, work, own.item, own.part, own.row, own.column};
  const PatchMask wanted = work.template wanted<kPatch, kPatch>(reduction, own.item, place);
  if constexpr (Reduction::State::kMainLoop == MainLoop::MaxThenSum) {
    if (work.redo_flags.exist() && compute_if_few(tile, i0, j0, wanted)) {
      return;
    }
  }
  main_loop<kPatch>(tile, i0, j0, wanted);
}

// After a certified product, most often nothing is flagged, and a block for each tile would take
// longer to find that out. The loop costs registers, so the other reductions do without.
template <typename Reduction>
inline constexpr bool kMayTakeSeveralTiles = Reduction::State::kMainLoop == MainLoop::MaxThenSum;

template <typename Reduction>
__global__ void __launch_bounds__(kDirectThreads, kTiledBlocksPerMultiprocessor<Reduction>)
    tiled_kernel(const __grid_constant__ DirectWork<typename Reduction::State> work,
                 const __grid_constant__ TileGrid grid, int64_t count) {
  overlap_with_neighbours();
  if constexpr (!kMayTakeSeveralTiles<Reduction>) {
    reduce_tile<Reduction>(work, TilePart(work, grid, blockIdx.x));
  } else if (gridDim.x == count || has_flagged_tile(work, grid, count)) {
#pragma unroll 1
    for (int64_t index = blockIdx.x; index < count; index += gridDim.x) {
      reduce_tile<Reduction>(work, TilePart(work, grid, index));
    }
  }
}

}  // namespace aten_ops::native::cuda
