#include "native/sampling/cuda/SamplingPlan.h"

#include <algorithm>

#include "native/core/IntMath.h"
#include "native/cuda/Geometry.h"

namespace aten_ops::native::cuda {

SamplingPlan plan_sampling(const SamplingProblem& problem, const DeviceLimits& limits) {
  // Three such parts in float32 share a multiprocessor, and one loads while the others search.
  constexpr int kPart = 16384;
  constexpr int kLeastTokensPerThread = 16;
  const auto at_most = [&](int each, int most) {
    return static_cast<int>(
        std::min<int64_t>(ceil_power_of_two(ceil_div(problem.tokens, each)), most));
  };
  return plan_sampling_as(at_most(kPart, kMaxClusterBlocks),
                          std::max(at_most(kLeastTokensPerThread, kMaxSamplingThreads), kWarpSize),
                          problem, limits);
}

SamplingPlan plan_sampling_as(int blocks, int threads, const SamplingProblem& problem,
                              const DeviceLimits& limits) {
  blocks = static_cast<int>(std::bit_floor<unsigned>(std::min(blocks, limits.cluster_blocks)));
  const int64_t part = round_up(ceil_div(problem.tokens, blocks), kPackBytes / 2);
  const int for_search = search_bytes(std::max(problem.element_bytes, 4));
  const int64_t with_part = for_search + part * problem.element_bytes;
  const bool is_staged = with_part <= limits.shared_bytes_per_block;
  return {blocks, threads, static_cast<int>(part), is_staged,
          is_staged ? static_cast<int>(with_part)
                    : for_search + threads * kMostBatchedPacks * kPackBytes};
}

std::ostream& operator<<(std::ostream& out, const SamplingPlan& plan) {
  return out << (plan.is_staged ? "staged " : "streamed ")
             << (plan.blocks > 1 ? "Cluster" : "Block") << " blocks=" << plan.blocks
             << " threads=" << plan.threads;
}

}  // namespace aten_ops::native::cuda
