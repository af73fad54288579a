#include "native/cuda/rows/RowPlan.h"

#include <algorithm>
#include <array>

#include "native/core/IntMath.h"
#include "native/core/PlanLog.h"

namespace aten_ops::native::cuda {
namespace {

constexpr int64_t kKilobyte = 1024;

// Sizes here were measured on an H100, over row lengths from 2 to 2^28.

// A thread adds its packs one after another, so their number bounds the rounding error.
constexpr int64_t kMaxPacksPerThread = 16;
constexpr int64_t kPacksPerThread = 8;
// A block that waits at barriers runs best with few warps.
constexpr int64_t kHeldPartThreads = 256;
constexpr int64_t kSubWarpThreads = 128;
constexpr int64_t kPackedTileBytes = 16 * kKilobyte;
// Few rows go in smaller tiles, until each multiprocessor has this many.
constexpr int64_t kPackedBlocks = 4;
// Three blocks of this size fit a multiprocessor, so that one loads while the others compute.
constexpr int64_t kHeldPartBytes = 64 * kKilobyte;
// The blocks of a split never wait for each other, and smaller ones leave a shorter tail.
constexpr int64_t kSplitPartBytes = 32 * kKilobyte;
// Up to these sizes, the time to start and end a kernel outweighs its use of memory.
constexpr int64_t kRegistersElements = int64_t{1} << 21;
constexpr int64_t kScatteredElements = int64_t{1} << 16;
// Along a strided row, adjacent threads read at least two sectors of memory together.
constexpr int64_t kMinRunBytes = 64;

int narrow(int64_t value) {
  return static_cast<int>(value);
}

int width_of(const RowProblem& problem) {
  return pack_width(problem.input_bytes, problem.output_bytes);
}

int64_t staged_bytes(const RowProblem& problem, int64_t elements) {
  return elements * problem.inputs * problem.input_bytes;
}

// How the threads of a warp share a row. Registers, Packed and SubWarp all follow it.
struct WarpShare {
  int64_t threads;
  bool sums_runs;
  bool is_short;  // enough for Packed
};

WarpShare share_in_warp(const RowProblem& problem) {
  const int64_t packs = problem.length / width_of(problem);
  const bool is_ragged = problem.length % width_of(problem) != 0;
  // Four packs a thread, in a team of one or two, would meet in the same banks.
  const int64_t threads = ceil_power_of_two(
      is_ragged ? ceil_div(problem.length, longest_run(problem.inputs, problem.input_bytes))
                : ceil_div(packs, packs > 2 * kPackedPacks ? kPackedPacks : 2));
  const bool is_short = threads <= kWarpSize;
  return {is_short ? threads : kWarpSize, is_short && is_ragged, is_short};
}

bool fits_a_warp(const RowProblem& problem) {
  return problem.length <= int64_t{kWarpSize} * kSubWarpPacks * width_of(problem) ||
         share_in_warp(problem).is_short;
}

std::optional<RowPlan> plan_registers(const RowProblem& problem, const DeviceLimits& limits) {
  const WarpShare share = share_in_warp(problem);
  const bool has_packs = problem.is_aligned && problem.length % width_of(problem) == 0;
  if (problem.layout != RowLayout::Dense || !fits_a_warp(problem) ||
      !(share.sums_runs || has_packs)) {
    return std::nullopt;
  }
  // Few warps go to multiprocessors of their own.
  const bool are_few = problem.rows <= limits.multiprocessors * (kPackedThreads / share.threads);
  const int threads = are_few ? kWarpSize : kPackedThreads;
  return RowPlan{.strategy = RowStrategy::Registers,
                 .threads = threads,
                 .threads_per_row = narrow(share.threads),
                 .rows_per_block = narrow(threads / share.threads),
                 .blocks_per_row = 1,
                 .elements_per_block = narrow(problem.length),
                 .shared_bytes = 0,
                 .sums_runs = share.sums_runs};
}

std::optional<RowPlan> plan_packed(const RowProblem& problem, const DeviceLimits& limits) {
  const int width = width_of(problem);
  const auto [threads_per_row, sums_runs, is_short] = share_in_warp(problem);
  if (problem.layout != RowLayout::Dense || !is_short) {
    return std::nullopt;
  }
  const int64_t teams = kPackedThreads / threads_per_row;
  const int64_t turns =
      std::clamp<int64_t>(kPackedTileBytes / staged_bytes(problem, teams * problem.length), 1,
                          ceil_div(problem.rows, teams * kPackedBlocks * limits.multiprocessors));
  // Results overwrite the first input, unless their size differs.
  const int output_bytes = problem.output_bytes == problem.input_bytes ? 0 : problem.output_bytes;
  const int64_t tile = round_up(teams * turns * problem.length, width) + width;
  return RowPlan{.strategy = RowStrategy::Packed,
                 .threads = kPackedThreads,
                 .threads_per_row = narrow(threads_per_row),
                 .rows_per_block = narrow(teams * turns),
                 .blocks_per_row = 1,
                 .elements_per_block = narrow(problem.length),
                 .shared_bytes = narrow(staged_bytes(problem, tile) + tile * output_bytes),
                 .sums_runs = sums_runs};
}

int64_t team_size(RowStrategy strategy, int64_t packs, const RowProblem& problem) {
  const bool writes_late = problem.writes_late;
  // A tie goes to the larger team, which is done sooner with a few rows.
  const bool is_block = strategy == RowStrategy::Block;
  int64_t threads =
      ceil_power_of_two(ceil_div(packs + (is_block && writes_late ? 1 : 0), kPacksPerThread));
  if (is_block && !writes_late) {
    threads /= 2;  // so short a pass needs more rows in flight on a multiprocessor
  }
  if (strategy == RowStrategy::Split && problem.has_overhead) {
    threads /= 2;
  }
  if (strategy != RowStrategy::Split && threads > kHeldPartThreads) {
    threads = std::max(kHeldPartThreads, ceil_power_of_two(ceil_div(packs, kMaxPacksPerThread)));
  }
  return std::clamp<int64_t>(threads, 2 * kWarpSize, kMaxThreads);
}

// SubWarp, Block, Cluster and Split are one kernel, which keeps a part of a row in shared memory.
std::optional<RowPlan> plan_staged(RowStrategy strategy, int64_t parts, const RowProblem& problem,
                                   const DeviceLimits& limits) {
  const int width = width_of(problem);
  const int64_t packs = ceil_div(ceil_div(problem.length, parts), width);
  const bool is_in_warp = strategy == RowStrategy::SubWarp;
  const WarpShare share = share_in_warp(problem);
  const int64_t threads_per_row = is_in_warp ? share.threads : team_size(strategy, packs, problem);
  const int64_t threads = is_in_warp ? kSubWarpThreads : threads_per_row;
  const int64_t packs_per_thread = ceil_div(packs, threads_per_row);
  // A part starts up to a line into its team's memory. An odd pitch spreads teams over the banks.
  const int64_t line = std::min<int64_t>(threads_per_row, kLinePacks);
  const int64_t pitch = ((ceil_div(packs, line) + 1) | 1) * line * width;
  const int64_t shared_bytes = staged_bytes(problem, threads / threads_per_row * pitch);
  const bool is_adjacent =
      problem.layout == RowLayout::Dense || problem.layout == RowLayout::Adjacent;
  if (!is_adjacent || packs_per_thread > kMaxPacksPerThread ||
      shared_bytes > limits.shared_bytes_per_block) {
    return std::nullopt;
  }
  return RowPlan{.strategy = strategy,
                 .threads = narrow(threads),
                 .threads_per_row = narrow(threads_per_row),
                 .rows_per_block = narrow(threads / threads_per_row),
                 .blocks_per_row = parts,
                 .elements_per_block = narrow(packs * width),
                 .shared_bytes = narrow(shared_bytes),
                 .sums_runs = is_in_warp && share.sums_runs};
}

int64_t parts_of(const RowProblem& problem, int64_t part_bytes) {
  return std::max<int64_t>(2, ceil_div(staged_bytes(problem, problem.length), part_bytes));
}

std::optional<RowPlan> plan_cluster(const RowProblem& problem, const DeviceLimits& limits) {
  if (limits.cluster_blocks < 2) {
    return std::nullopt;
  }
  const int64_t parts = parts_of(problem, kHeldPartBytes);
  return plan_staged(RowStrategy::Cluster, std::min<int64_t>(parts, limits.cluster_blocks), problem,
                     limits);
}

std::optional<RowPlan> plan_columns(RowStrategy strategy, const RowProblem& problem,
                                    const DeviceLimits& limits) {
  const int64_t capacity = column_capacity(problem.inputs, problem.input_bytes);
  // A warp spans 32 rows, or in a lengthwise layout 4 rows by 8 elements, which also suits a
  // transposed input.
  const bool is_lengthwise = problem.layout == RowLayout::Lengthwise;
  int64_t lanes =
      std::min<int64_t>(ceil_power_of_two(problem.rows_in_line), is_lengthwise ? 4 : kWarpSize);
  const int64_t min_team = is_lengthwise ? std::min<int64_t>(ceil_div(problem.length, 8), 8) : 1;
  int64_t threads_per_row =
      ceil_power_of_two(std::max(ceil_div(problem.length, capacity), min_team));
  int64_t parts = 1;
  if (strategy == RowStrategy::SplitColumns) {
    threads_per_row = std::min(threads_per_row, kColumnThreads / lanes);
    parts = std::max<int64_t>(2, ceil_div(problem.length, threads_per_row * capacity));
  } else if (threads_per_row * lanes > kMaxThreads / 2) {
    // Shorter runs of memory cost less than one block a multiprocessor, or than a second read.
    lanes = std::min<int64_t>(lanes, kMinRunBytes / problem.input_bytes);
  }
  // Few rows get larger teams, to reach more multiprocessors.
  while (parts == 1 && problem.length > 4 * threads_per_row &&
         threads_per_row * lanes < kColumnThreads &&
         problem.length > capacity / kShortRowsPerThread &&
         problem.rows < limits.multiprocessors * (kColumnThreads / threads_per_row)) {
    threads_per_row *= 2;
  }
  if (threads_per_row * lanes > kMaxThreads) {
    return std::nullopt;
  }
  const bool is_short = parts == 1 && problem.length <= capacity / kShortRowsPerThread;
  const int64_t min_threads = is_lengthwise && !is_short ? 2 * kWarpSize : kColumnThreads;
  const int64_t threads = std::max(min_threads, threads_per_row * lanes);
  return RowPlan{
      .strategy = strategy,
      .threads = narrow(threads),
      .threads_per_row = narrow(threads_per_row),
      .rows_per_block = narrow(threads / threads_per_row * (is_short ? kShortRowsPerThread : 1)),
      .blocks_per_row = parts,
      .elements_per_block = narrow(ceil_div(problem.length, parts)),
      .shared_bytes = 0};
}

// Whether a strategy that can run the problem also runs it well.
bool is_preferred(RowStrategy strategy, const RowProblem& problem, const DeviceLimits& limits) {
  switch (strategy) {
    case RowStrategy::Registers: {
      // Adjacent threads' runs lie far apart, unless they are tiny.
      const bool is_scattered = share_in_warp(problem).sums_runs && problem.length > 3;
      return problem.rows * problem.length <=
             (is_scattered ? kScatteredElements : kRegistersElements);
    }
    case RowStrategy::SubWarp:
      return fits_a_warp(problem);
    case RowStrategy::Block:
      // Without clusters the alternative is a second read, which costs more than a crowded block.
      return limits.cluster_blocks == 1 || staged_bytes(problem, problem.length) <= kHeldPartBytes;
    case RowStrategy::Cluster:
      // Other rows are read once in any case, and a split has no barrier.
      return problem.writes_late;
    default:
      return true;
  }
}

}  // namespace

std::optional<RowPlan> plan_rows_as(RowStrategy strategy, const RowProblem& problem,
                                    const DeviceLimits& limits) {
  switch (strategy) {
    case RowStrategy::Registers:
      return plan_registers(problem, limits);
    case RowStrategy::Packed:
      return plan_packed(problem, limits);
    case RowStrategy::SubWarp:
    case RowStrategy::Block:
      return plan_staged(strategy, 1, problem, limits);
    case RowStrategy::Cluster:
      return plan_cluster(problem, limits);
    case RowStrategy::Split:
      return plan_staged(strategy, parts_of(problem, kSplitPartBytes), problem, limits);
    case RowStrategy::Columns:
    case RowStrategy::SplitColumns:
      return plan_columns(strategy, problem, limits);
  }
  return std::nullopt;
}

RowPlan plan_rows(const RowProblem& problem, const DeviceLimits& limits) {
  for (const RowStrategy strategy : kRowStrategies) {
    const std::optional<RowPlan> plan = plan_rows_as(strategy, problem, limits);
    if (plan && is_preferred(strategy, problem, limits)) {
      return *plan;
    }
  }
  TORCH_INTERNAL_ASSERT(false, "SplitColumns runs every problem");
}

RowPlan choose_row_plan(const char* kernel, const RowProblem& problem, const DeviceLimits& limits) {
  const RowPlanner* forced = ForcedRowPlanner::current();
  const RowPlan plan = forced == nullptr ? plan_rows(problem, limits) : (*forced)(problem, limits);
  log_plan(kernel, plan, problem);
  return plan;
}

std::ostream& operator<<(std::ostream& out, RowStrategy strategy) {
  constexpr std::array kNames{"Registers", "Packed", "SubWarp", "Block",
                              "Cluster",   "Split",  "Columns", "SplitColumns"};
  return out << kNames.at(static_cast<size_t>(strategy));
}

std::ostream& operator<<(std::ostream& out, const RowProblem& problem) {
  constexpr std::array kLayouts{"dense", "adjacent", "lengthwise", "crosswise"};
  return out << problem.rows << " x " << problem.length << ", "
             << kLayouts.at(static_cast<size_t>(problem.layout)) << ", " << problem.input_bytes
             << "-byte";
}

std::ostream& operator<<(std::ostream& out, const RowPlan& plan) {
  return out << plan.strategy << " threads=" << plan.threads
             << " threads_per_row=" << plan.threads_per_row
             << " rows_per_block=" << plan.rows_per_block
             << " blocks_per_row=" << plan.blocks_per_row
             << " elements_per_block=" << plan.elements_per_block
             << " shared_bytes=" << plan.shared_bytes;
}

}  // namespace aten_ops::native::cuda
