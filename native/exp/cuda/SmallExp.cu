#include <c10/cuda/CUDAGuard.h>

#include "native/core/PlanLog.h"
#include "native/exp/Triangular.h"
#include "native/exp/Upkeep.h"
#include "native/exp/cuda/ExpGrid.cuh"
#include "native/exp/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

__device__ __noinline__ Triangular::Complex known_entry(const Triangular matrix, int i, int j,
                                                        int halvings) {
  return matrix.entry(i, j, halvings);
}

template <typename N>
__device__ void scale(ExpTile<N>& tile, typename N::Real factor) {
  for_each_in_tile<N>([&](int i, int j) { tile[i][j] = tile[i][j].scaled(factor); });
}

// The work on a matrix whose pattern or norm asks for more than the polynomial and the squarings.
// If one team of a block has such a matrix, all make these calls.
template <typename N, typename Team>
struct UnusualWork {
  using T = typename N::Real;
  static constexpr bool kIsDual = N::kParts > N::kReals;

  const ExpGrid<T>& grid;
  const Team& team;
  const PerOperand<char*>& data;
  Rescaling rescaling{team.rescaled_lines()};
  bool is_rescaled = false;

  // Returns which of kLeaks do not hold.
  __device__ int find_conserved(ExpTile<N>& a, bool is_wanted) const {
    int leaks = is_wanted ? 0 : kLeaks;
    team.for_each_line(a, grid.side, is_wanted, [&](const Matrix<N>& matrix, int side, int i) {
      leaks |= (leaks & kRowLeaks) != 0 || conserves<T>(matrix, side, i) ? 0 : kRowLeaks;
      leaks |= (leaks & kColumnLeaks) != 0 || conserves<T>(matrix.transposed(), side, i)
                   ? 0
                   : kColumnLeaks;
    });
    return team.any(is_wanted) ? kLeaks & ~team.merge_bits(leaks) : 0;
  }

  // Returns kIsBalanced, if it is.
  __device__ int rescale_argument(ExpTile<N>& a, bool balances) {
    bool is_balanced = false;
    team.edit(a, [&](const Matrix<N>& matrix) {
      rescaling.clear(team, grid.side);
      is_balanced = rescaling.balance(team, balances ? grid.side : 0, stored(kExpArgument));
      if constexpr (kIsDual) {
        rescaling.measure_direction(team, is_rescaled ? grid.side : 0, stored(kExpDirection));
      }
      rescale(matrix, 1);
    });
    return is_balanced ? kIsBalanced : 0;
  }

  __device__ void rescale(const Matrix<N>& matrix, int sign) const {
    for_each_entry(is_rescaled, [&](int i, int j) {
#pragma unroll 1
      for (int part = 0; part < N::kParts; ++part) {
        rescaling.apply(matrix.at(i, j)->parts[part], i, j, part >= N::kReals, sign);
      }
    });
  }

  // With `left` squarings to come. `is_tracking` is whether any line of this thread is tracked.
  __device__ void mend(ExpTile<N>& x, const ExpScaling& scaling, int left,
                       bool& is_tracking) const {
    const bool tracks = is_tracking;
    is_tracking = false;
    team.for_each_line(x, grid.side, tracks || is_due_to_normalize(scaling, left),
                       [&](const Matrix<N>& matrix, int side, int i) {
                         if (tracks) {
                           is_tracking |=
                               track_diagonal(matrix, side, i, team.excesses()[i], T(left));
                         } else if (scaling.upkeep == Upkeep::Rows) {
                           normalize(matrix, side, i, true);
                         } else {
                           normalize(matrix.transposed(), side, i, true);
                         }
                       });
    const bool restores = is_due_to_restore(scaling, left);
    if (!team.any(restores)) {
      return;
    }
    team.edit(x, [&](const Matrix<N>& matrix) {
      const Triangular known{stored(kExpArgument), scaling.triangles};
      for_each_entry(restores, [&](int i, int j) {
        if (known.knows(i, j)) {
          matrix.at(i, j)->set_value(known_entry(known, i, j, left));
        }
      });
    });
  }

  __device__ StoredMatrix stored(ExpOperand operand) const {
    return {data[operand], grid.strides[operand], grid.dtype};
  }

  template <typename Body>
  __device__ void for_each_entry(bool is_wanted, const Body& body) const {
    team.for_each(is_wanted ? grid.side * grid.side : 0,
                  [&](int at) { body(at / grid.side, at % grid.side); });
  }
};

// Left to itself, the compiler gives the unusual work registers that cost all matrices 5%.
constexpr int kLoneBlocks = 6;

// A team takes a matrix from its argument to its exponential, at its own scaling.
template <typename N, bool IsAlone>
__global__ void __launch_bounds__(IsAlone ? kExpTeamThreads : kMaxExpThreads,
                                  IsAlone && sizeof(N) == 4 ? kLoneBlocks : 0)
    small_exp_kernel(const __grid_constant__ ExpGrid<typename N::Real> grid) {
  using T = typename N::Real;
  const MatrixTeam<N, IsAlone> team(grid.plan);
  // Teams past the last matrix repeat it, and store nothing.
  const auto data =
      grid.locator.locate(::min(blockIdx.x * grid.plan.teams + team.index, grid.count - 1));
  ExpTile<N> a = load_tile<N>(grid, team, data);
  int pattern = team.pattern(a) | kLeaks;
  T halved_norm = team.norm(a, halved<T>(kNormHalvings));
  const bool is_finite = halved_norm < kInfinity<T>;
  const auto norm = [&] { return halved_norm * halved<T>(-kNormHalvings); };

  UnusualWork<N, MatrixTeam<N, IsAlone>> unusual{grid, team, data};
  const bool any_is_unusual = team.any(is_unusual(pattern, norm()));
  if (any_is_unusual) {
    pattern ^= unusual.find_conserved(a, is_metzler(pattern) && norm() > kLeastNormToConserve);
    unusual.is_rescaled = is_finite && needs_rescaling(pattern, norm(), unusual.kIsDual);
    if (team.any(unusual.is_rescaled)) {
      pattern |= unusual.rescale_argument(a, is_finite && needs_balancing(pattern, norm()));
      halved_norm = team.norm(a, halved<T>(kNormHalvings));
    }
  }

  const int early = is_finite ? halvings_before_powers(halved_norm) : 0;
  scale(a, halved<T>(early));
  ExpTile<N> square = team.square(a);
  ExpTile<N> cube = team.multiply(square, a);
  const T second_norm = team.norm(square);
  const T third_norm = team.norm(cube);
  const int needed = early + squarings_for(halved_norm * halved<T>(early - kNormHalvings),
                                           second_norm, third_norm);
  const ExpScaling scaling =
      is_finite ? scaling_for(pattern, norm(), needed, grid.side, unusual.kIsDual) : ExpScaling{};
  const int late = scaling.squarings - early;
  scale(a, halved<T>(late));
  scale(square, halved<T>(2 * late));
  scale(cube, halved<T>(3 * late));

  bool is_tracking = scaling.upkeep == Upkeep::Diagonal;
  ExpTile<N> x = cube;
  scale(x, grid.taylor.leading);
#pragma unroll 1
  for (int step = Taylor<T>::kSteps - 1;; --step) {
    const auto& weights = grid.taylor.weights[step];
    for_each_in_tile<N>([&](int i, int j) {
      x[i][j].add_scaled(square[i][j], weights[2]);
      x[i][j].add_scaled(a[i][j], weights[1]);
      if (i == j) {
        if (is_tracking && team.row == team.column) {
          team.excesses()[team.row * kExpTile<N> + i] = x[i][j].value();
        }
        x[i][j].parts[0] += team.row == team.column ? weights[0] : 0;
      }
    });
    if (step == 0) {
      break;
    }
    x = team.multiply(x, cube);
  }

  const bool any_mends =
      any_is_unusual && team.any(scaling.upkeep != Upkeep::None || scaling.restorations >= 0);
#pragma unroll 1
  for (int left = scaling.squarings;; --left) {
    if (any_mends) {
      unusual.mend(x, scaling, left, is_tracking);
    }
    if (!team.any(left > 0)) {
      break;
    }
    const ExpTile<N> squared = team.square(x);
    if (left > 0) {
      x = squared;
    }
  }
  if (any_is_unusual && team.any(unusual.is_rescaled)) {
    team.edit(x, [&](const Matrix<N>& matrix) { unusual.rescale(matrix, -1); });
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
