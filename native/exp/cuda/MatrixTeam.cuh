#pragma once

#include "native/core/Limits.h"
#include "native/cuda/device/Staging.cuh"
#include "native/exp/Rescaling.h"
#include "native/exp/cuda/ExpPlan.h"

namespace aten_ops::native::cuda {

template <typename N>
inline constexpr int kExpTile = exp_tile(sizeof(typename N::Real) * N::kReals);

template <typename N>
struct alignas(kPackBytes) TileRow : std::array<N, kExpTile<N>> {};

template <typename N>
using ExpTile = std::array<TileRow<N>, kExpTile<N>>;

template <typename N, typename Body>
__device__ void for_each_in_tile(const Body& body) {
#pragma unroll
  for (int i = 0; i < kExpTile<N> * kExpTile<N>; ++i) {
    body(i / kExpTile<N>, i % kExpTile<N>);
  }
}

// The threads that hold one matrix, padded with zeros to whole tiles. Unless each is alone, all
// teams of a block make the same calls.
template <typename N, bool IsAlone>
class MatrixTeam {
  using T = typename N::Real;
  using Tile = ExpTile<N>;
  static constexpr int kTile = kExpTile<N>;

 public:
  int index;  // in the block
  int row;    // of this thread's tile, among the tiles
  int column;

  __device__ explicit MatrixTeam(const ExpPlan& plan)
      : tiles_(IsAlone ? 1 : plan.tiles), pitch_(IsAlone ? 1 : plan.pitch) {
    const int thread = static_cast<int>(threadIdx.x);
    index = thread / (tiles_ * tiles_);
    row = thread / tiles_ % tiles_;
    column = thread % tiles_;
    memory_ = dynamic_shared_memory<TileRow<N>>() + index * plan.team_size_in_memory;
  }

  __device__ bool any(bool flag) const { return IsAlone ? flag : __syncthreads_or(flag) != 0; }

  __device__ Tile multiply(const Tile& left, const Tile& right) const {
    if constexpr (IsAlone) {
      Tile sums = zeros();
      add_product(sums, left, right);
      return sums;
    } else {
      sync();
      publish(left, memory_);
      publish(right, second());
      sync();
      return product(memory_, second());
    }
  }

  __device__ Tile square(const Tile& x) const {
    if constexpr (IsAlone) {
      return multiply(x, x);
    } else {
      sync();
      publish(x, memory_);
      sync();
      return product(memory_, memory_);
    }
  }

  // The 1-norm of `factor` times the matrix. NaN counts as infinite.
  __device__ T norm(const Tile& x, T factor = 1) const {
    std::array<T, kTile> sums{};
    for_each_in_tile<N>([&](int i, int j) { sums[j] += x[i][j].scaled(factor).magnitude(); });
    if constexpr (!IsAlone) {
      auto* partial = reinterpret_cast<Pack<T, kTile>*>(memory_);
      sync();
      partial[row * tiles_ + column] = {sums};
      sync();
      sums = {};
      for (int other = 0; other < tiles_; ++other) {
        const Pack<T, kTile> terms = partial[other * tiles_ + column];
#pragma unroll
        for (int j = 0; j < kTile; ++j) {
          sums[j] += terms[j];
        }
      }
    }
    T greatest = fold_tree<kTile>([&](int j) { return ::fmin(sums[j], kInfinity<T>); }, Max{});
    if constexpr (!IsAlone) {
      auto* columns = reinterpret_cast<T*>(second());
      if (row == 0) {
        columns[column] = greatest;
      }
      sync();
      for (int other = 0; other < tiles_; ++other) {
        greatest = ::fmax(greatest, columns[other]);
      }
    }
    return greatest;
  }

  // The bits of its Pattern that single entries tell.
  __device__ int pattern(const Tile& x) const {
    PatternOfEntries found;
    bool is_huge = false;
    for_each_in_tile<N>([&](int i, int j) {
      found.add(x[i][j], (column - row) * kTile + j - i);
      for (int part = N::kReals; part < N::kParts; ++part) {
        is_huge |= ::fabs(x[i][j].parts[part]) > kHugeDirection<T>;
      }
    });
    return merge_bits(found.bits() | (is_huge ? kHasHugeDirection : 0));
  }

  // Those that any member has. The matrix in shared memory stays as it is.
  __device__ int merge_bits(int found) const {
    if constexpr (!IsAlone) {
      auto* shared = reinterpret_cast<int*>(second());
      sync();
      if (row == 0 && column == 0) {
        *shared = 0;
      }
      sync();
      atomicOr(shared, found);
      sync();
      found = *shared;
    }
    return found;
  }

  // Calls change(matrix) with `x` in shared memory, where loops need not be unrolled.
  template <typename Change>
  __device__ void edit(Tile& x, const Change& change) const {
    sync();
    publish(x, memory_);
    sync();
    change(Matrix<N>{reinterpret_cast<N*>(memory_), {pitch_ * kTile, 1}});
    sync();
    x = tile_at(memory_, row, column);
  }

  // Calls body(matrix, side, i) for each line, if any team of the block wants that. A lone thread
  // leaves its matrix in the registers, and takes the padding along.
  template <typename Body>
  __device__ void for_each_line(Tile& x, int side, bool is_wanted, const Body& body) const {
    if (!any(is_wanted)) {
      return;
    }
    if constexpr (IsAlone) {
#pragma unroll
      for (int i = 0; i < kTile; ++i) {
        body(Matrix<N>{x[0].data(), {kTile, 1}}, kTile, i);
      }
    } else {
      edit(x, [&](const Matrix<N>& matrix) {
        for_each(is_wanted ? side : 0, [&](int i) { body(matrix, side, i); });
      });
    }
  }

  // Shares out body(0) ... body(count - 1).
  template <typename Body>
  __device__ void for_each(int count, const Body& body) const {
#pragma unroll 1
    for (int i = row * tiles_ + column; i < count; i += tiles_ * tiles_) {
      body(i);
    }
  }

  __device__ void sync() const {
    if constexpr (!IsAlone) {
      __syncthreads();
    }
  }

  // Two vectors that products leave alone.
  __device__ typename N::Value* excesses() const {
    return reinterpret_cast<typename N::Value*>(vectors());
  }
  __device__ Rescaling::Line* rescaled_lines() const {
    return reinterpret_cast<Rescaling::Line*>(vectors() + pitch_);
  }

  // This team's shared memory, which the caller now has to itself.
  __device__ T* release_memory() const {
    sync();
    return reinterpret_cast<T*>(memory_);
  }

 private:
  __device__ TileRow<N>* second() const { return memory_ + tiles_ * kTile * pitch_; }

  __device__ TileRow<N>* vectors() const {
    return memory_ + (IsAlone ? 1 : 2) * tiles_ * kTile * pitch_;
  }

  static __device__ Tile zeros() {
    Tile tile;
    for_each_in_tile<N>([&](int i, int j) { tile[i][j] = N::zero(); });
    return tile;
  }

  __device__ void publish(const Tile& x, TileRow<N>* matrix) const {
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      matrix[(row * kTile + i) * pitch_ + column] = x[i];
    }
  }

  __device__ Tile tile_at(const TileRow<N>* matrix, int down, int across) const {
    Tile tile;
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      tile[i] = matrix[(down * kTile + i) * pitch_ + across];
    }
    return tile;
  }

  static __device__ void add_product(Tile& sums, const Tile& left, const Tile& right) {
#pragma unroll
    for (int k = 0; k < kTile; ++k) {
      for_each_in_tile<N>([&](int i, int j) { sums[i][j].add_product(left[i][k], right[k][j]); });
    }
  }

  __device__ Tile product(const TileRow<N>* left, const TileRow<N>* right) const {
    Tile sums = zeros();
#pragma unroll 1
    for (int k = 0; k < tiles_; ++k) {
      add_product(sums, tile_at(left, row, k), tile_at(right, k, column));
    }
    return sums;
  }

  int tiles_;
  int pitch_;
  TileRow<N>* memory_;
};

}  // namespace aten_ops::native::cuda
