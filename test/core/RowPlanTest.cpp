#include <c10/util/env.h>
#include <gtest/gtest.h>

#include <bit>
#include <vector>

#include "native/cuda/rows/RowPlan.h"

namespace aten_ops::native::cuda {
namespace {

using enum RowStrategy;

constexpr DeviceLimits kH100{
    .multiprocessors = 132, .shared_bytes_per_block = 226 * 1024, .cluster_blocks = 16};
constexpr DeviceLimits kA10{
    .multiprocessors = 72, .shared_bytes_per_block = 98 * 1024, .cluster_blocks = 1};

RowProblem floats(int64_t rows, int64_t length, RowLayout layout = RowLayout::Dense) {
  return {.rows = rows,
          .length = length,
          .layout = layout,
          .rows_in_line = rows,
          .inputs = 1,
          .input_bytes = 4,
          .output_bytes = 4,
          .writes_late = true};
}

TEST(RowPlan, StrategyFollowsTheRowLength) {
  EXPECT_EQ(plan_rows(floats(1 << 20, 10), kH100).strategy, Packed);
  EXPECT_EQ(plan_rows(floats(1 << 20, 10, RowLayout::Adjacent), kH100).strategy, SubWarp);
  EXPECT_EQ(plan_rows(floats(4096, 8192), kH100).strategy, Block);
  EXPECT_EQ(plan_rows(floats(4096, 65536), kH100).strategy, Cluster);
  EXPECT_EQ(plan_rows(floats(1, 1 << 24), kH100).strategy, Split);
  EXPECT_EQ(plan_rows(floats(1 << 20, 21, RowLayout::Crosswise), kH100).strategy, Columns);
  EXPECT_EQ(plan_rows(floats(64, 65536, RowLayout::Crosswise), kH100).strategy, SplitColumns);
}

TEST(RowPlan, RowThatIsReadOnceAnywayNeedsNoCluster) {
  RowProblem problem = floats(4096, 65536);
  problem.writes_late = false;
  EXPECT_EQ(plan_rows(problem, kH100).strategy, Split);
}

TEST(RowPlan, OverheadGivesEachThreadOfASplitMorePacks) {
  RowProblem problem = floats(4096, 65536);
  problem.writes_late = false;
  EXPECT_EQ(plan_rows(problem, kH100).threads, 256);
  problem.has_overhead = true;
  EXPECT_EQ(plan_rows(problem, kH100).threads, 128);
}

TEST(RowPlan, FewShortRowsSkipSharedMemory) {
  EXPECT_EQ(plan_rows(floats(100, 10), kH100).strategy, Registers);
  EXPECT_EQ(plan_rows(floats(100, 1000), kH100).strategy, Registers);
  RowProblem misaligned = floats(100, 1000);
  misaligned.is_aligned = false;
  EXPECT_EQ(plan_rows(misaligned, kH100).strategy, SubWarp);
}

TEST(RowPlan, FewColumnsGetLargerTeams) {
  RowProblem problem = floats(1 << 20, 512, RowLayout::Crosswise);
  problem.rows_in_line = 2;
  EXPECT_EQ(plan_rows(problem, kH100).threads_per_row, 16);
  problem.rows = 128;
  EXPECT_EQ(plan_rows(problem, kH100).threads_per_row, 128);
}

TEST(RowPlan, OrderOfSumsDoesNotFollowTheBatch) {
  const auto order = [](int64_t rows, int64_t length, RowLayout layout) {
    const RowPlan plan = plan_rows(floats(rows, length, layout), kH100);
    return std::tuple(plan.threads_per_row, plan.blocks_per_row, plan.sums_runs);
  };
  for (int64_t length = 1; length <= 1 << 18; length += 1 + length / 16) {
    for (const RowLayout layout : {RowLayout::Dense, RowLayout::Adjacent}) {
      EXPECT_EQ(order(1 << 20, length, layout), order(1, length, RowLayout::Dense)) << length;
    }
  }
}

TEST(RowPlan, GpuWithoutClustersFillsABlockAndThenSplits) {
  EXPECT_EQ(plan_rows(floats(4096, 20000), kA10).strategy, Block);
  EXPECT_EQ(plan_rows(floats(4096, 65536), kA10).strategy, Split);
  EXPECT_FALSE(plan_rows_as(Cluster, floats(4096, 65536), kA10));
}

void expect_launchable(const RowPlan& plan, const RowProblem& problem, const DeviceLimits& limits) {
  SCOPED_TRACE(c10::str(problem, " -> ", plan));
  EXPECT_GE(plan.blocks_per_row * plan.elements_per_block, problem.length);
  EXPECT_LE(plan.threads, kMaxThreads);
  EXPECT_EQ(plan.threads % kWarpSize, 0);
  EXPECT_TRUE(std::has_single_bit(static_cast<unsigned>(plan.threads_per_row)));
  EXPECT_EQ(plan.rows_per_block % (plan.threads / plan.threads_per_row), 0);
  EXPECT_LE(plan.shared_bytes, limits.shared_bytes_per_block);
  EXPECT_LE(plan.strategy == Cluster ? plan.blocks_per_row : 1, limits.cluster_blocks);
  if (plan.strategy == Columns || plan.strategy == SplitColumns) {
    EXPECT_LE(plan.elements_per_block,
              plan.threads_per_row * column_capacity(problem.inputs, problem.input_bytes));
  } else if (plan.strategy != Registers) {
    EXPECT_GE(plan.shared_bytes, int64_t{plan.rows_per_block} * plan.elements_per_block *
                                     problem.inputs * problem.input_bytes);
  }
}

std::vector<RowProblem> problems_of_length(int64_t length) {
  std::vector<RowProblem> problems;
  for (const RowLayout layout :
       {RowLayout::Dense, RowLayout::Adjacent, RowLayout::Lengthwise, RowLayout::Crosswise}) {
    for (const int64_t rows : {1, 3, 100000}) {
      for (const int bytes : {2, 4, 8}) {
        problems.push_back({rows, length, layout, rows, 1, bytes, bytes, true});
        problems.push_back({rows, length, layout, rows, 1, bytes, bytes, false});
        problems.push_back({rows, length, layout, rows, 1, bytes, 0, false});
        problems.push_back({rows, length, layout, rows, 1, bytes, 0, false, true, true});
        problems.push_back({rows, length, layout, rows, 2, bytes, bytes, true});
      }
    }
  }
  return problems;
}

TEST(RowPlan, EveryPlanCoversItsRowsAndFitsItsGpu) {
  for (int64_t length = 1; length < int64_t{1} << 33; length += 1 + length / 3) {
    for (const RowProblem& problem : problems_of_length(length)) {
      for (const DeviceLimits& limits : {kH100, kA10}) {
        expect_launchable(plan_rows(problem, limits), problem, limits);
        for (const RowStrategy strategy : kRowStrategies) {
          if (const auto plan = plan_rows_as(strategy, problem, limits)) {
            expect_launchable(*plan, problem, limits);
          }
        }
      }
    }
  }
}

TEST(RowPlan, ForcingLastsForAScope) {
  const auto choose = [] { return choose_row_plan("test", floats(100, 10), kH100).strategy; };
  {
    const ForcedRowPlanner forced([](const RowProblem& problem, const DeviceLimits& limits) {
      return plan_rows_as(Split, problem, limits).value_or(RowPlan{});
    });
    EXPECT_EQ(choose(), Split);
  }
  EXPECT_EQ(choose(), Registers);
}

TEST(RowPlanDeathTest, ChoicesAreLoggedOnRequest) {
  // The variable is read once, so each setting needs a process of its own.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto choose_with = [](const char* setting) {
    c10::utils::set_env("ATEN_OPS_LOG_PLANS", setting);
    choose_row_plan("softmax", floats(100, 10), kH100);
    std::_Exit(0);
  };
  EXPECT_EXIT(choose_with("1"), testing::ExitedWithCode(0), "softmax: 100 x 10, .* -> Registers");
  EXPECT_EXIT(choose_with("0"), testing::ExitedWithCode(0), "^$");
}

TEST(RowPlan, Prints) {
  EXPECT_EQ(c10::str(floats(2, 3), ": ", RowPlan{Cluster, 256, 128, 1, 4, 1000, 4096}),
            "2 x 3, dense, 4-byte: Cluster threads=256 threads_per_row=128 rows_per_block=1 "
            "blocks_per_row=4 elements_per_block=1000 shared_bytes=4096");
}

}  // namespace
}  // namespace aten_ops::native::cuda
