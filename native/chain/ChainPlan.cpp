#include "native/chain/ChainPlan.h"

#include <algorithm>
#include <cmath>

#include "native/core/Forced.h"
#include "native/core/IntMath.h"
#include "native/core/PlanLog.h"

namespace aten_ops::native::chain {
namespace {

// Up to here a table fits a multiprocessor's L1 cache, or a core's L2 cache.
constexpr int64_t kCachedStates = 128;

// A tile of bands also computes the states that can reach its own within a launch.
constexpr int64_t kBandHalo = 128;

int64_t ceil_root(double value) {
  return static_cast<int64_t>(std::ceil(std::sqrt(value)));
}

Strategy cuda_strategy(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  // Sweeps that stream their table from L2 beat a launch for each step while they are this few.
  constexpr int64_t kStreamingTracks = 256;
  // Chunks pay once they save more than their two launches, and while the GPU has threads to spare.
  constexpr int64_t kLeastChunkedSteps = 256;
  constexpr int64_t kThreadsPerChunk = 8192;
  const int64_t tracks = problem.directions * chains.sequences;
  if (chains.states > kCachedStates) {
    const bool gains_by_product = problem.matrices.sequences == 1 && tracks > kStreamingTracks;
    return chains.states > kMaxResidentStates || gains_by_product ? Strategy::Stepped
                                                                  : Strategy::Resident;
  }
  const int64_t threads = tracks * chains.states * ceil_power_of_two(chains.states);
  return chains.steps >= kLeastChunkedSteps && threads <= kThreadsPerChunk ? Strategy::Chunked
                                                                           : Strategy::Resident;
}

// A matrix product reads a large table once for all the sequences that share it.
Strategy cpu_strategy(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  constexpr int64_t kLeastSharing = 8;
  const bool is_shared = problem.matrices.sequences == 1 && chains.sequences >= kLeastSharing;
  return chains.states > kCachedStates && is_shared ? Strategy::Stepped : Strategy::Resident;
}

// Preparing an entry of a table takes about as long as this many direct terms.
int64_t least_uses_of_table(const ChainProblem& problem) {
  return problem.is_cuda ? 8 : 32;
}

Strategy strategy_for(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  if (problem.bands > 0) {
    const bool fits = problem.is_cuda && problem.bands <= kMostBands &&
                      (chains.states <= kBandThreads || problem.reach <= kBandHalo / 8) &&
                      std::max(chains.steps, chains.states) <= INT32_MAX / 2;
    return fits ? Strategy::Banded : Strategy::Direct;
  }
  // On a GPU it takes a launch for each step, which a step of this many terms outlasts.
  constexpr double kTermsPerLaunch = 1 << 17;
  const double terms = static_cast<double>(chains.sequences) * chains.states * chains.states;
  if (problem.order == 0 &&
      rows_per_matrix(chains, problem.matrices) < least_uses_of_table(problem) &&
      (!problem.is_cuda || terms >= kTermsPerLaunch)) {
    return Strategy::Direct;
  }
  return problem.is_cuda ? cuda_strategy(problem) : cpu_strategy(problem);
}

// The terms of a state in one step.
int64_t arcs_per_state(const ChainProblem& problem) {
  return problem.bands > 0 ? problem.bands : problem.chains.states;
}

constexpr int64_t kDirectBlock = 256;

int64_t cuda_direct_block(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  if (problem.bands > 0) {
    const bool is_whole =
        chains.states * problem.bands <= 16 * kDirectBlock && chains.states <= 4 * kDirectBlock;
    return is_whole ? chains.states : kDirectBlock;
  }
  if (chains.states <= 16) {
    return chains.states;
  }
  // A thread for each state reads whole lines of a matrix, but takes this many to fill a GPU.
  constexpr int64_t kStatesToFill = 1 << 14;
  return chains.sequences * chains.states >= kStatesToFill ? 32 : 1;
}

// Many tracks keep all threads busy without a meeting after each step.
int64_t cpu_direct_block(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  constexpr int64_t kLeastSharedTerms = 1 << 15;
  if (chains.sequences >= 4 || chains.states * arcs_per_state(problem) < kLeastSharedTerms) {
    return chains.states;
  }
  return problem.bands > 0 ? kDirectBlock : kDirectBlock / 4;
}

// Chunks repeat some steps, so they pay only while a GPU has threads to spare.
int64_t trace_chunk(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  const int64_t candidates = chains.sequences * arcs_per_state(problem);
  const bool has_chunks = problem.is_cuda && chains.steps > 32 && candidates < 1 << 16;
  return has_chunks ? ceil_root(static_cast<double>(chains.steps) / 2) : chains.steps;
}

bool counts_by_product(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  // On a GPU, smaller products do not repay their two launches, or fill no tile of cuBLAS.
  constexpr int64_t kLeastCudaStates = 12;
  constexpr double kLeastCudaTerms = 1 << 22;
  const double terms = static_cast<double>(chains.sequences * chains.steps) *
                       static_cast<double>(chains.states * chains.states);
  return problem.bands == 0 &&
         rows_per_matrix(chains, problem.matrices) >= least_uses_of_table(problem) &&
         (!problem.is_cuda || (chains.states >= kLeastCudaStates && terms >= kLeastCudaTerms));
}

// Parts give a few small matrices enough parallel work. Their memory is bounded.
int64_t count_chunk(const ChainProblem& problem, bool by_product) {
  const Chains& chains = problem.chains;
  const int64_t least_rows = int64_t{problem.is_cuda ? 16 : 64} * (by_product ? 16 : 1);
  const int64_t entries_in_all =
      (by_product || problem.bands > 0) && problem.is_cuda ? 1 << 21 : 1 << 17;
  const int64_t entries = problem.matrices.count() * arcs_per_state(problem) * chains.states;
  const int64_t depth = std::max<int64_t>(rows_per_matrix(chains, problem.matrices), 1);
  const int64_t parts =
      std::min(depth / least_rows, entries_in_all / std::max<int64_t>(entries, 1));
  return ceil_div(depth, std::max<int64_t>(parts, 1));
}

}  // namespace

int64_t rows_per_matrix(const Chains& chains, const Matrices& matrices) {
  return (matrices.sequences == 1 ? chains.sequences : 1) *
         (matrices.steps == 1 ? chains.steps : 1);
}

ChainPlan plan_chains(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  const Strategy strategy = strategy_for(problem);
  const auto steps = static_cast<double>(chains.steps);
  const bool by_product = counts_by_product(problem);
  const int64_t block = problem.is_cuda ? cuda_direct_block(problem) : cpu_direct_block(problem);
  // Two sweeps of a chunk balance the links, each of which costs about three steps.
  ChainPlan plan{.strategy = strategy,
                 .chunk = strategy == Strategy::Chunked ? ceil_root(1.5 * steps) : chains.steps,
                 .trace_chunk = trace_chunk(problem),
                 .counts_by_product = by_product,
                 .count_chunk = count_chunk(problem, by_product),
                 .block = std::max<int64_t>(block, 1)};
  if (strategy == Strategy::Banded && chains.states > kBandThreads) {
    plan.chunk = kBandHalo / std::max<int64_t>(problem.reach, 1);
    plan.block = kBandThreads - kBandHalo;
  }
  return plan;
}

ChainPlan choose_plan(const char* kernel, const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  const ChainPlanner* forced = Forced<ChainPlanner>::current();
  const ChainPlan plan = forced != nullptr ? (*forced)(problem) : plan_chains(problem);
  log_plan(kernel, plan, chains.sequences, " x ", chains.steps, " x ", chains.states);
  return plan;
}

std::ostream& operator<<(std::ostream& out, const ChainPlan& plan) {
  constexpr std::array kStrategies{"Resident", "Chunked", "Stepped", "Direct", "Banded"};
  return out << kStrategies[static_cast<size_t>(plan.strategy)]
             << (plan.counts_by_product ? " product" : " direct") << " chunk=" << plan.chunk
             << " trace_chunk=" << plan.trace_chunk << " count_chunk=" << plan.count_chunk
             << " block=" << plan.block;
}

}  // namespace aten_ops::native::chain
