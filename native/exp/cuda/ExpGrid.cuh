#pragma once

#include "native/cuda/Launch.cuh"
#include "native/exp/Exponentials.h"
#include "native/exp/cuda/MatrixTeam.cuh"

// What the kernel for small matrices knows of its launch, and how its teams load and store.
namespace aten_ops::native::cuda {

template <typename T>
struct ExpGrid {
  ExpPlan plan;
  uint32_t count;
  int side;
  c10::ScalarType dtype;
  PerOperand<MatrixStrides> strides;
  at::cuda::detail::IntDivider<uint32_t> reals;  // in a matrix of the result
  Taylor<T> taylor;
  BatchLocator<3> locator;
};

// If the rows of a tile are aligned packs, loads them and calls set(i, j, value) for each entry.
template <typename N, typename real_t, typename Set>
__device__ bool load_packs(const Matrix<const real_t>& tile, const Set& set) {
  constexpr int kTile = kExpTile<N>;
  if (tile.strides.column != 1 || tile.strides.row % kTile != 0 ||
      misalignment<kTile>(tile.data) != 0) {
    return false;
  }
  std::array<Pack<real_t, kTile>, kTile> rows;
#pragma unroll
  for (int i = 0; i < kTile; ++i) {
    rows[i] = Pack<real_t, kTile>::load(tile.data + i * tile.strides.row);
  }
  for_each_in_tile<N>([&](int i, int j) { set(i, j, rows[i][j]); });
  return true;
}

template <typename N, typename Team>
__device__ ExpTile<N> load_tile(const ExpGrid<typename N::Real>& grid, const Team& team,
                                const PerOperand<char*>& data) {
  ExpTile<N> tile;
  with_stored_type<typename N::Real, N::kIsComplex>(grid.dtype, [&]<typename real_t>() {
#pragma unroll
    for (int part = 0; part < N::kParts; ++part) {
      const int operand = kExpArgument + part / N::kReals;
      const Matrix<const real_t> matrix{
          reinterpret_cast<const real_t*>(data[operand]) + part % N::kReals,
          {grid.strides[operand].row * N::kReals, grid.strides[operand].column * N::kReals}};
      const int row = team.row * kExpTile<N>;
      const int column = team.column * kExpTile<N>;
      const Matrix<const real_t> own{matrix.at(row, column), matrix.strides};
      if constexpr (!N::kIsComplex) {
        const bool is_whole = row + kExpTile<N> <= grid.side && column + kExpTile<N> <= grid.side;
        const auto set = [&](int i, int j, auto value) { tile[i][j].parts[part] = value; };
        const auto set_transposed = [&](int i, int j, auto value) { set(j, i, value); };
        if (is_whole &&
            (load_packs<N>(own, set) || load_packs<N>(own.transposed(), set_transposed))) {
          continue;
        }
      }
      for_each_in_tile<N>([&](int i, int j) {
        const bool is_inside = row + i < grid.side && column + j < grid.side;
        tile[i][j].parts[part] = is_inside ? load_widened(own.at(i, j)) : 0;
      });
    }
  });
  return tile;
}

// Through shared memory, so that adjacent threads write adjacent elements.
template <typename N, typename Team>
__device__ void store_tiles(const ExpGrid<typename N::Real>& grid, const Team& team,
                            const ExpTile<N>& tile, bool is_finite, char* result) {
  using T = typename N::Real;
  __shared__ char* results[kExpTeamThreads];
  T* own = team.release_memory();
  if (team.row == 0 && team.column == 0) {
    results[team.index] = result;
  }
  for_each_in_tile<N>([&](int i, int j) {
    const int row = team.row * kExpTile<N> + i;
    const int column = team.column * kExpTile<N> + j;
#pragma unroll
    for (int part = 0; part < N::kReals; ++part) {
      if (row < grid.side && column < grid.side) {
        own[(row * grid.side + column) * N::kReals + part] =
            is_finite ? tile[i][j].parts[N::kResult + part] : std::numeric_limits<T>::quiet_NaN();
      }
    }
  });
  __syncthreads();
  const uint32_t teams =
      ::min(grid.count - blockIdx.x * grid.plan.teams, static_cast<uint32_t>(grid.plan.teams));
  const uint32_t team_reals = grid.plan.team_size_in_memory * (sizeof(TileRow<N>) / sizeof(T));
  with_stored_type<T, N::kIsComplex>(grid.dtype, [&]<typename real_t>() {
    for (uint32_t index = threadIdx.x; index < teams * grid.reals.divisor; index += blockDim.x) {
      const auto at = grid.reals.divmod(index);
      store_narrowed(reinterpret_cast<real_t*>(results[at.div]) + at.mod,
                     dynamic_shared_memory<T>()[at.div * team_reals + at.mod]);
    }
  });
}

}  // namespace aten_ops::native::cuda
