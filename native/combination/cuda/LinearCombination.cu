#include <ATen/core/TensorBase.h>
#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/combination/cuda/Kernels.h"
#include "native/combination/cuda/Slices.cuh"
#include "native/core/PlanLog.h"

namespace aten_ops::native::cuda {
namespace {

// Outputs past the last are skipped in steps of this many.
constexpr int kOutputStep = 4;
// Warps that share their inputs have too few different ones in flight, so the first asks for more.
constexpr int kPrefetchedTerms = 32;

// 16-bit types hold twice the sums. Left to itself, which is what 0 means, the compiler takes so
// many registers for them that too few warps run.
template <typename scalar_t, int Size>
constexpr int kMinBlocks = sizeof(scalar_t) == 2 && Size > kFewOutputs ? 4 : 0;

template <typename scalar_t>
struct Combination {
  Matrix<const scalar_t> coefficients;
  int64_t outputs;
  int64_t terms;
  at::cuda::detail::IntDivider<uint32_t> groups;
  SliceGrid grid;
};

// A warp's coefficients of one step. In shared memory, one load hands several to every lane.
template <typename scalar_t, int Size>
struct alignas(kPackBytes) StagedCoefficients {
  std::array<std::array<SumOf<scalar_t>, Size>, Size> values;  // [term][output]

  __device__ void load(const Matrix<const scalar_t>& source, int64_t first_output, int outputs,
                       int64_t first_term, int terms) {
    unrolled<(Size * Size + kWarpSize - 1) / kWarpSize>([&](int turn) {
      const int index = turn * kWarpSize + static_cast<int>(threadIdx.x) % kWarpSize;
      if (index < Size * Size) {
        values[index / Size][index % Size] = static_cast<SumOf<scalar_t>>(
            load_widened(source.at(first_output + ::min(index % Size, outputs - 1),
                                   first_term + ::min(index / Size, terms - 1))));
      }
    });
  }
};

// A warp makes one run of `Size` slices, and has as many inputs in flight.
template <typename scalar_t, Access Way, int Size>
__global__ void __launch_bounds__(kCombinationThreads, kMinBlocks<scalar_t, Size>)
    linear_combination_kernel(const __grid_constant__ Combination<scalar_t> problem) {
  using Share = Run<scalar_t, Way>;
  auto& coefficients = own_shared<StagedCoefficients<scalar_t, Size>>();
  const auto work = problem.groups.divmod(blockIdx.x * kCombinationWarps + threadIdx.x / kWarpSize);
  const uint32_t start = work.div * Share::kLength;
  if (start >= problem.grid.positions) {
    return;
  }
  const int64_t first_output = int64_t{work.mod} * Size;
  const int outputs = at_most(problem.outputs - first_output, Size);

  Slices<scalar_t, Way, Size> slices(problem.grid, start);
  if (work.mod == 0 && problem.outputs > Size) {
    slices.prefetch(at_most(problem.terms, kPrefetchedTerms));
  }
  std::array<std::array<SumOf<scalar_t>, Share::kPositions>, Size> sums{};
  for (int64_t first_term = 0; first_term < problem.terms; first_term += Size) {
    const int terms = at_most(problem.terms - first_term, Size);
    slices.request(terms);
    __syncwarp();
    coefficients.load(problem.coefficients, first_output, outputs, first_term, terms);
    slices.await();
    __syncwarp();
    unrolled<Size>(terms, [&](int j) {
      std::array<SumOf<scalar_t>, Share::kPositions> values;
      const Share share = slices.input(j);
      unrolled<Share::kPositions>([&](int k) { values[k] = share[k]; });
      unrolled<Size / kOutputStep>((outputs + kOutputStep - 1) / kOutputStep, [&](int step) {
        unrolled<kOutputStep>([&](int within) {
          const int i = step * kOutputStep + within;
          const auto coefficient = coefficients.values[j][i];
          unrolled<Share::kPositions>([&](int k) { sums[i][k] += coefficient * values[k]; });
        });
      });
    });
  }
  slices.store(first_output, outputs, sums);
}

template <typename scalar_t>
auto kernel_for(const CombinationPlan& plan) {
  if (plan.access == Access::Packed) {
    return plan.outputs_per_warp == kOutputsPerWarp
               ? linear_combination_kernel<scalar_t, Access::Packed, kOutputsPerWarp>
               : linear_combination_kernel<scalar_t, Access::Packed, kFewOutputs>;
  }
  return plan.access == Access::Shifted
             ? linear_combination_kernel<scalar_t, Access::Shifted, kOutputsPerWarp>
             : linear_combination_kernel<scalar_t, Access::Strided, kOutputsPerWarp>;
}

}  // namespace

void linear_combination(const Rows& rows, const at::TensorBase& coefficients) {
  const c10::cuda::CUDAGuard guard(rows.device);
  const CombinationPlan plan = plan_combination(rows, coefficients.size(0));
  log_plan("linear_combination", plan, coefficients.sizes(), " over ", rows.count());
  check_grid({plan.blocks * kCombinationWarps, kWarpSize});  // warps are counted in 31 bits
  dispatch_arithmetic(rows.dtypes[0], [&]<typename scalar_t>() {
    const Combination<scalar_t> problem{.coefficients = matrix_of<scalar_t>(coefficients),
                                        .outputs = coefficients.size(0),
                                        .terms = coefficients.size(1),
                                        .groups = static_cast<uint32_t>(plan.groups),
                                        .grid = {.positions = static_cast<uint32_t>(rows.count()),
                                                 .output_step = rows.steps[0],
                                                 .input_step = rows.steps[1],
                                                 .locator = BatchLocator<2>(rows)}};
    launch(kernel_for<scalar_t>(plan), rows.device, {plan.blocks, kCombinationThreads}, problem);
  });
}

}  // namespace aten_ops::native::cuda
