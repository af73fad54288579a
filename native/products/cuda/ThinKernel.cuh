#pragma once

#include "native/cuda/device/Overlap.cuh"
#include "native/products/cuda/Reduction.cuh"

// The direct kernel for shapes with little reuse, such as a matrix times a vector. It reads
// straight from global memory. A thread has a patch of outputs, whose terms it may share with
// others.
namespace aten_ops::native::cuda {

// How a block's threads are dealt out: 2^`bits` lanes to each patch.
struct Lanes {
  int bits;
  bool are_adjacent;

  Lanes(int64_t lanes, bool adjacent)
      : bits(std::countr_zero(static_cast<uint64_t>(lanes))), are_adjacent(adjacent) {}

  constexpr int count() const { return 1 << bits; }
  constexpr int patches() const { return kDirectThreads >> bits; }
  __device__ int lane() const {
    return are_adjacent ? threadIdx.x & (count() - 1) : (threadIdx.x << bits) / kDirectThreads;
  }
  __device__ int patch() const {
    return are_adjacent ? threadIdx.x >> bits : threadIdx.x & (patches() - 1);
  }

  // Leaves the merged states in lane 0. The whole block calls this.
  template <typename State, size_t Count>
  __device__ void merge(std::array<State, Count>& states) const {
    using Words = std::array<uint32_t, sizeof(State) / 4>;
    alignas(16) __shared__ Words slots[Count][kDirectThreads];
#pragma unroll 1
    for (int half = count() / 2; half > 0; half /= 2) {
      if (half <= lane() && lane() < 2 * half) {
#pragma unroll
        for (size_t i = 0; i < Count; ++i) {
          slots[i][threadIdx.x] = reinterpret_bits<Words>(states[i]);
        }
      }
      __syncthreads();
      if (lane() < half) {
        const unsigned other = threadIdx.x + half * (are_adjacent ? 1 : patches());
#pragma unroll
        for (size_t i = 0; i < Count; ++i) {
          states[i].merge(reinterpret_bits<State>(slots[i][other]));
        }
      }
    }
  }

  template <typename State, size_t Rows, size_t Columns>
  __device__ void merge_patch(Patch<State, Rows, Columns>& states) const {
    if constexpr (Rows > Columns) {
      auto row = transposed(states);
      merge(row[0]);
      states = transposed(row);
    } else if (bits > 0) {
#pragma unroll
      for (size_t i = 0; i < Rows; ++i) {
        merge(states[i]);
        __syncthreads();
      }
    }
  }
};

// Numbers the patches of a batch along the rows of each result, or down its columns.
struct ThinGrid {
  Lanes lanes;
  bool goes_down;
  IndexDigit fast;
  IndexDigit slow;

  ThinGrid(int64_t rows, int64_t columns, bool down, Lanes dealt)
      : lanes(dealt), goes_down(down), fast(down ? rows : columns), slow(down ? columns : rows) {}

  int64_t blocks(int64_t count) const {
    return ceil_div(count * fast.size() * slow.size(), lanes.patches());
  }

  // Turns `index` from that of the block into that of this thread's item.
  template <int Rows, int Columns>
  __device__ PatchPlace place(const ProductShape& shape, int64_t& index) const {
    index = index * lanes.patches() + lanes.patch();
    const int64_t first = fast.take(index);
    const int64_t second = slow.take(index);
    return PatchPlace::in(shape.m, shape.n, (goes_down ? first : second) * Rows,
                          (goes_down ? second : first) * Columns);
  }
};

// Adds the patches of terms at k, k + step, ... as one slice, with all their loads in flight at
// once. Only a single patch may be cut short by `depth`.
template <int Patches, typename Reduction, typename State, size_t Rows, size_t Columns>
__device__ void add_run(const Reduction& reduction, Patch<State, Rows, Columns>& states,
                        const PatchPlace& place, int64_t k, int step, int depth) {
  std::array<decltype(reduction.template left<Rows>(place)), Patches> left;
  std::array<decltype(reduction.template right<Columns>(place)), Patches> right;
  // A matrix that meets a vector is read once. Saying so to the cache saves a tenth of the time.
#pragma unroll
  for (int i = 0; i < Patches; ++i) {
    right[i] = reduction.template right<Columns, (Rows < Columns)>(
        {k + i * step, place.column, depth, place.columns});
  }
#pragma unroll
  for (int i = 0; i < Patches; ++i) {
    left[i] = reduction.template left<Rows, (Rows > Columns)>(
        {place.row, k + i * step, place.rows, depth});
  }
  const auto for_each_term = [&](const auto& body) {
    for_each_entry<Patches, kPatch>([&](int patch, int term) {
      if (term == 0 || term < depth) {
        for_each_entry<Rows, Columns>([&](int i, int j) {
          body(states[i][j], left[patch][i][term], right[patch][term][j], k + patch * step + term);
        });
      }
    });
  };
  for_each_term([](State& state, auto x, auto y, int64_t /*k*/) { state.preview(x, y); });
  for_each_entry<Rows, Columns>([&](int i, int j) { states[i][j].begin_slice(); });
  for_each_term([](State& state, auto x, auto y, int64_t index) { state.add(x, y, index); });
  for_each_entry<Rows, Columns>([&](int i, int j) { states[i][j].end_slice(); });
}

// Adds the patches of terms at k, k + step, ... before `end`.
template <int Rows, int Columns, typename Reduction, typename States>
__device__ void add_terms(const Reduction& reduction, States& states, const PatchPlace& place,
                          int64_t k, int step, int64_t end) {
  // Two patches at a time keep memory busy. Four are no faster, nor is loading ahead.
  if constexpr (Rows * Columns <= kPatch && Reduction::State::kMainLoop != MainLoop::Sparse) {
#pragma unroll 1
    for (; k + step + kPatch <= end; k += 2 * step) {
      add_run<2>(reduction, states, place, k, step, kPatch);
    }
  }
#pragma unroll 1
  for (; k < end; k += step) {
    add_run<1>(reduction, states, place, k, step, at_most(end - k, kPatch));
  }
}

template <typename Reduction, int Rows, int Columns>
__global__ void __launch_bounds__(kDirectThreads,
                                  direct_blocks_per_multiprocessor(sizeof(typename Reduction::T)))
    thin_kernel(const __grid_constant__ DirectWork<typename Reduction::State> work,
                const ThinGrid grid) {
  int64_t index = blockIdx.x;
  const int64_t part = work.parts.take(index);
  const PatchPlace place = grid.place<Rows, Columns>(work.shape, index);
  const int64_t item = index;
  const Reduction reduction{work.products[item]};
  overlap_with_neighbours();

  const PatchMask wanted = work.template wanted<Rows, Columns>(reduction, item, place);
  if (work.redo_flags.exist() && __syncthreads_or(wanted.any()) == 0) {
    return;
  }
  Patch<typename Reduction::State, Rows, Columns> states{};
  if (wanted.any()) {
    states = reduction.template start<Rows, Columns>(place);
    add_terms<Rows, Columns>(reduction, states, place,
                             part * work.part_depth + grid.lanes.lane() * kPatch,
                             grid.lanes.count() * kPatch, work.part_end(part));
  }
  grid.lanes.merge_patch(states);
  if (wanted.any() && grid.lanes.lane() == 0) {
    work.deliver(reduction, part, item, place, states, wanted);
  }
}

// Finishes the outputs of a split launch of either direct kernel.
template <typename Reduction>
__global__ void __launch_bounds__(kDirectThreads)
    merge_kernel(const __grid_constant__ DirectWork<typename Reduction::State> work,
                 const ThinGrid grid) {
  int64_t item = blockIdx.x;
  const PatchPlace place = grid.place<1, 1>(work.shape, item);
  const Reduction reduction{work.products[item]};
  overlap_with_neighbours();

  const bool is_wanted = work.template wanted<1, 1>(reduction, item, place).any();
  Patch<typename Reduction::State, 1> state{};
  if (is_wanted) {
#pragma unroll 4
    for (int64_t part = grid.lanes.lane(); part < work.parts.size(); part += grid.lanes.count()) {
      state[0][0].merge(work.partial(part, item, place.row, place.column));
    }
  }
  grid.lanes.merge(state[0]);
  if (is_wanted && grid.lanes.lane() == 0) {
    reduction.finish(place, state, {}, work.redo_flags.exist());
  }
}

}  // namespace aten_ops::native::cuda
