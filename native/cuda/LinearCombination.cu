#include <ATen/core/TensorBase.h>
#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/Coefficients.h"
#include "native/cuda/Geometry.h"
#include "native/cuda/Kernels.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/LinearCombinationPlan.h"
#include "native/cuda/PlanLog.h"
#include "native/cuda/device/Pack.cuh"

namespace aten_ops::native::cuda {
namespace {

// A thread holds this many inputs and outputs at a time. Up to kInputs inputs are loaded once; with
// more, each group of outputs goes over them again, and finds them in the cache.
constexpr int kOutputs = 4;
constexpr int kInputs = 8;
static_assert(kOutputs * kInputs == kWarpSize, "each lane fetches one coefficient of a step");

template <typename scalar_t>
struct Combination {
  Coefficients<scalar_t> coefficients;
  uint32_t count;
  int64_t output_step;
  int64_t input_step;
  BatchLocator<2> locator;
};

// Calls body(0), body(1), ... below both `Capacity` and `count`, with constant arguments.
template <int Capacity, typename Body>
__device__ void unrolled(int count, const Body& body) {
#pragma unroll
  for (int i = 0; i < Capacity; ++i) {
    if (i < count) {
      body(i);
    }
  }
}

template <typename scalar_t, int Width>
__global__ void __launch_bounds__(kCombinationThreads)
    linear_combination_kernel(const __grid_constant__ Combination<scalar_t> problem) {
  using Packed = Pack<scalar_t, Width>;
  const uint32_t index = (blockIdx.x * kCombinationThreads + threadIdx.x) * Width;
  // Threads past the end repeat the last one's loads, so that they can still serve coefficients.
  const Row row{problem.locator.locate(::min(index, problem.count - Width))};
  const auto& coefficients = problem.coefficients;
  const int lane = static_cast<int>(threadIdx.x) % kWarpSize;

  std::array<Packed, kInputs> inputs{};
  scalar_t* output = row.operand<scalar_t>(0);
  for (int64_t i0 = 0; i0 < coefficients.m; i0 += kOutputs) {
    const int outputs = at_most(coefficients.m - i0, kOutputs);
    std::array<std::array<Opmath<scalar_t>, Width>, kOutputs> sums{};
    const scalar_t* input = row.operand<const scalar_t>(1);
    for (int64_t j0 = 0; j0 < coefficients.n; j0 += kInputs) {
      const int terms = at_most(coefficients.n - j0, kInputs);
      unrolled<kInputs>(i0 == 0 || coefficients.n > kInputs ? terms : 0, [&](int j) {
        inputs[j] = Packed::load(input);
        input += problem.input_step;
      });
      const auto fetched = load_widened(coefficients.at(i0 + ::min(lane / kInputs, outputs - 1),
                                                        j0 + ::min(lane % kInputs, terms - 1)));
      unrolled<kInputs>(terms, [&](int j) {
        unrolled<kOutputs>(kOutputs, [&](int i) {
          const auto coefficient = __shfl_sync(0xffffffffU, fetched, i * kInputs + j);
          unrolled<Width>(Width, [&](int k) { sums[i][k] += coefficient * inputs[j][k]; });
        });
      });
    }
    unrolled<kOutputs>(index < problem.count ? outputs : 0, [&](int i) {
      Packed::generate([&](int k) { return sums[i][k]; }).store(output);
      output += problem.output_step;
    });
  }
}

}  // namespace

void linear_combination(const Rows& rows, const at::TensorBase& coefficients) {
  const c10::cuda::CUDAGuard guard(rows.device);
  const CombinationPlan plan = plan_combination(rows);
  log_plan("linear_combination", coefficients.sizes(), " over ", rows.count(), " -> ", plan);
  dispatch_floating(rows.dtypes[0], [&]<typename scalar_t>() {
    const Combination<scalar_t> problem{.coefficients = Coefficients<scalar_t>(coefficients),
                                        .count = static_cast<uint32_t>(rows.count()),
                                        .output_step = rows.steps[0],
                                        .input_step = rows.steps[1],
                                        .locator = BatchLocator<2>(rows)};
    dispatch_width<1, kPackBytes / sizeof(scalar_t)>(plan.width, [&]<int Width>() {
      launch(linear_combination_kernel<scalar_t, Width>, rows.device,
             {plan.blocks, kCombinationThreads}, problem);
    });
  });
}

}  // namespace aten_ops::native::cuda
