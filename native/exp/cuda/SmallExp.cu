#include <c10/cuda/CUDAGuard.h>

#include "native/core/PlanLog.h"
#include "native/cuda/Launch.cuh"
#include "native/exp/Exponentials.h"
#include "native/exp/Taylor.h"
#include "native/exp/cuda/Kernels.h"
#include "native/exp/cuda/MatrixTeam.cuh"

namespace aten_ops::native::cuda {
namespace {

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

__device__ __noinline__ Triangular::Complex known_entry(const Triangular matrix, int i, int j,
                                                        int halvings) {
  return matrix.entry(i, j, halvings);
}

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

template <typename N>
__device__ void scale(ExpTile<N>& tile, typename N::Real factor) {
  for_each_in_tile<N>([&](int i, int j) { tile[i][j] = tile[i][j].scaled(factor); });
}

// A team takes a matrix from its argument to its exponential, at its own scaling.
template <typename N, bool IsAlone>
__global__ void __launch_bounds__(IsAlone ? kExpTeamThreads : kMaxExpThreads)
    small_exp_kernel(const __grid_constant__ ExpGrid<typename N::Real> grid) {
  using T = typename N::Real;
  const MatrixTeam<N, IsAlone> team(grid.plan);
  // Teams past the last matrix repeat it, and store nothing.
  const auto data =
      grid.locator.locate(::min(blockIdx.x * grid.plan.teams + team.index, grid.count - 1));
  ExpTile<N> a = load_tile<N>(grid, team, data);
  const int triangles = team.triangles(a);

  const T halved_norm = team.norm(a, halved<T>(kNormHalvings));
  const bool is_finite = halved_norm < kInfinity<T>;
  const int early = is_finite ? halvings_before_powers(halved_norm) : 0;
  scale(a, halved<T>(early));
  ExpTile<N> square = team.square(a);
  ExpTile<N> cube = team.multiply(square, a);
  const T second_norm = team.norm(square);
  const T third_norm = team.norm(cube);
  const int late = is_finite ? squarings_for(halved_norm * halved<T>(early - kNormHalvings),
                                             second_norm, third_norm)
                             : 0;
  scale(a, halved<T>(late));
  scale(square, halved<T>(2 * late));
  scale(cube, halved<T>(3 * late));

  ExpTile<N> x = cube;
  scale(x, grid.taylor.leading);
#pragma unroll 1
  for (int step = Taylor<T>::kSteps - 1;; --step) {
    const auto& weights = grid.taylor.weights[step];
    for_each_in_tile<N>([&](int i, int j) {
      x[i][j].add_scaled(square[i][j], weights[2]);
      x[i][j].add_scaled(a[i][j], weights[1]);
      if (i == j) {
        x[i][j].parts[0] += team.row == team.column ? weights[0] : 0;
      }
    });
    if (step == 0) {
      break;
    }
    x = team.multiply(x, cube);
  }

  const bool any_is_triangular = team.any(triangles != kHasBoth);
  const Triangular matrix{data[kExpArgument], grid.strides[kExpArgument], grid.dtype, triangles};
#pragma unroll 1
  for (int left = early + late;; --left) {
    if (any_is_triangular) {
      team.change_entries(x, grid.side, triangles != kHasBoth && left >= 0,
                          [&](int i, int j, N& entry) {
                            if (matrix.knows(i, j)) {
                              const Triangular::Complex value = known_entry(matrix, i, j, left);
                              entry.parts[N::kReals - 1] = static_cast<T>(value.imag());
                              entry.parts[0] = static_cast<T>(value.real());
                            }
                          });
    }
    if (!team.any(left > 0)) {
      break;
    }
    const ExpTile<N> squared = team.square(x);
    if (left > 0) {
      x = squared;
    }
  }
  store_tiles<N>(grid, team, x, is_finite, data[kExpResult]);
}

}  // namespace

void small_exp(const Exponentials& work) {
  const c10::cuda::CUDAGuard guard(work.device);
  dispatch_number(work, [&]<typename T, bool IsComplex, bool IsDual>() {
    using N = Number<T, IsComplex, IsDual>;
    const auto side = static_cast<int>(work.side);
    const ExpPlan plan = plan_exponentials(side, sizeof(T) * N::kReals, IsDual);
    log_plan("matrix_exp", plan, work.count(), " of ", side, " x ", side);
    launch(plan.tiles == 1 ? small_exp_kernel<N, true> : small_exp_kernel<N, false>, work.device,
           {ceil_div(work.count(), plan.teams), plan.threads(), plan.shared_bytes},
           ExpGrid<T>{.plan = plan,
                      .count = static_cast<uint32_t>(work.count()),
                      .side = side,
                      .dtype = work.dtypes[kExpResult],
                      .strides = work.strides,
                      .reals = static_cast<uint32_t>(side * side * N::kReals),
                      .taylor = {},
                      .locator = BatchLocator<3>(work)});
  });
}

}  // namespace aten_ops::native::cuda
