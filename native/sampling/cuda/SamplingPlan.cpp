#include "native/sampling/cuda/SamplingPlan.h"

#include <algorithm>

#include "native/core/IntMath.h"
#include "native/cuda/Geometry.h"

namespace aten_ops::native::cuda {

SamplingPlan plan_sampling(const SamplingProblem& problem, const DeviceLimits& limits) {
  // Three such parts in float32 share a multiprocessor, and one loads while the others search.
  constexpr int kPart = 16384;
  const int64_t threads =
      ceil_power_of_two(ceil_div(problem.tokens, batch_tokens(problem.element_bytes)));
  return plan_sampling_as(
      static_cast<int>(ceil_div(problem.tokens, kPart)),
      static_cast<int>(std::clamp<int64_t>(threads, kWarpSize, kMaxSamplingThreads)), problem,
      limits);
}

SamplingPlan plan_sampling_as(int blocks, int threads, const SamplingProblem& problem,
                              const DeviceLimits& limits) {
  blocks = std::min({blocks, limits.cluster_blocks, kMaxClusterBlocks});
  const int batch = batch_tokens(problem.element_bytes);
  const int64_t part = round_up(ceil_div(problem.tokens, blocks), kWarpSize * batch);
  const int for_search = kMeetingBytes + search_bytes(std::max(problem.element_bytes, 4));
  const int64_t with_part = for_search + part * problem.element_bytes;
  const bool is_staged = with_part <= limits.shared_bytes_per_block;
  return {blocks, threads, static_cast<int>(part), is_staged,
          is_staged ? static_cast<int>(with_part)
                    : for_search + threads * kBatchesPerRound * batch * problem.element_bytes};
}

std::ostream& operator<<(std::ostream& out, const SamplingPlan& plan) {
  return out << (plan.is_staged ? "staged " : "streamed ")
             << (plan.blocks > 1 ? "Cluster" : "Block") << " blocks=" << plan.blocks
             << " threads=" << plan.threads;
}

}  // namespace aten_ops::native::cuda
