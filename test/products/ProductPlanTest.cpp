#include <gtest/gtest.h>

#include <bit>
#include <set>

#include "native/core/IntMath.h"
#include "native/products/cuda/ProductPlan.h"
#include "test/products/Fixture.h"

namespace aten_ops::native::cuda {
namespace {

constexpr DeviceLimits kH100{132, 226 * 1024, 16, true};
constexpr DeviceLimits kRtx3090{82, 98 * 1024, 1, false};

void for_each_problem(const std::function<void(const ProductProblem&, const DeviceLimits&)>& body) {
  constexpr std::array kSides{1, 3, 16, 63, 64, 100, 128, 129, 1024, 100003};
  for (const int64_t m : kSides) {
    for (const int64_t k : kSides) {
      for (const int64_t n : kSides) {
        for (const int64_t count : {1, 300}) {
          body({count, {m, k, n}, 4, true}, kH100);
          body({count, {m, k, n}, 4, true}, kRtx3090);
          body({count, {m, k, n}, 8, true}, kRtx3090);
        }
      }
    }
  }
}

bool covers(const Split& split, int64_t depth) {
  return (split.parts - 1) * split.depth < depth && depth <= split.parts * split.depth;
}

TEST(ProductPlan, EachKindOfShapeGetsItsStrategy) {
  const auto strategy = [](int64_t count, ProductShape shape, bool may_certify = true) {
    return plan_products({count, shape, 4, may_certify}, kH100).strategy;
  };
  EXPECT_EQ(strategy(100000, {3, 3, 3}), ProductStrategy::Shallow);
  EXPECT_EQ(strategy(1000, {70, 60, 65}), ProductStrategy::Small);
  EXPECT_EQ(strategy(1000, {1, 100, 100}), ProductStrategy::Direct);
  EXPECT_EQ(strategy(1, {150, 150, 150}), ProductStrategy::Direct);
  EXPECT_EQ(strategy(1, {1000000, 9, 9}), ProductStrategy::Shallow);
  EXPECT_EQ(strategy(1, {50, 1000, 1000}), ProductStrategy::Tensor);
  EXPECT_EQ(strategy(8, {1000, 1000, 1000}), ProductStrategy::Tensor);
  EXPECT_EQ(strategy(8, {1000, 1000, 1000}, false), ProductStrategy::Direct);
}

TEST(ProductPlan, BackwardCanReadWhatForwardRecorded) {
  for_each_problem([](ProductProblem problem, const DeviceLimits& limits) {
    const auto certifies = [&] {
      const ProductStrategy strategy = plan_products(problem, limits).strategy;
      return strategy == ProductStrategy::Small || strategy == ProductStrategy::Tensor;
    };
    problem.has_record = true;
    const bool did_certify = certifies();
    problem.has_short_offsets = false;
    EXPECT_EQ(certifies(), did_certify) << problem;
    problem.count *= 7;
    EXPECT_TRUE(certifies() || !did_certify) << problem;
  });
}

TEST(ProductPlan, FitsTheDeviceAndCoversTheSum) {
  for_each_problem([](const ProductProblem& problem, const DeviceLimits& limits) {
    const auto [count, shape, value_bytes, may_certify, has_record, has_short_offsets] = problem;
    if (plan_products(problem, limits).strategy == ProductStrategy::Small) {
      const SmallPlan small = plan_small(shape, value_bytes, kBackwardPlanes);
      EXPECT_LE(small.shared_bytes, limits.shared_bytes_per_block) << problem;
      EXPECT_LE(small.items_per_block * small.threads_per_item, max_small_threads(value_bytes));
    }
    for (const MatrixStrides strides : {MatrixStrides{9, 1}, {1, 9}}) {
      const DirectPlan direct =
          plan_direct({count, shape, value_bytes, strides, strides, strides}, limits);
      EXPECT_TRUE(covers(direct.split, shape.k)) << problem;
      EXPECT_TRUE(std::has_single_bit<unsigned>(direct.lanes) && direct.lanes <= kDirectThreads);
      // Only few outputs are split, so the parts need bounded memory.
      EXPECT_LE((direct.split.parts - 1) * count * shape.m * shape.n, 1 << 22) << problem;
    }
    const GemmPlan gemm = plan_gemm(count, shape, value_bytes, limits);
    EXPECT_TRUE(covers(gemm.split, ceil_div(shape.k, kBlock))) << problem;
    EXPECT_LE((gemm.is_large ? kLargeGemmTile : kSmallGemmTile).shared_bytes(value_bytes),
              limits.shared_bytes_per_block);
    EXPECT_TRUE(
        covers(plan_factors(count, shape, value_bytes, limits).split, ceil_div(shape.k, kBlock)));
  });
}

// The operator tests run these sizes as if on one multiprocessor, and on very many.
TEST(ProductPlan, TestSizesReachEveryKernel) {
  for (const bool is_gradient : {false, true}) {
    std::set<std::string> reached;
    const auto visit = [&](int64_t count, const ProductShape& shape) {
      for (const int multiprocessors : test::kMultiprocessors) {
        const DeviceLimits limits{multiprocessors, kH100.shared_bytes_per_block, 1};
        const DirectPlan direct = plan_direct({count, shape, 4, {9, 1}, {9, 1}, {9, 1}}, limits);
        const GemmPlan gemm = plan_gemm(count, shape, 4, limits);
        reached.insert(c10::str("direct", direct.is_tiled, direct.rows, direct.columns,
                                direct.split.parts > 1));
        reached.insert(c10::str("gemm", gemm.is_large, gemm.split.parts > 1));
        reached.insert(c10::str("factors", plan_factors(count, shape, 4, limits).split.parts > 1));
      }
    };
    for (const auto [count, m, k, n] : test::kSizes) {
      const ProductShape shape{m, k, n};
      visit(count, is_gradient ? shape.of_gradient() : shape);
      visit(count, is_gradient ? shape.transposed().of_gradient() : shape);
    }
    // Tiled and four Thin kernels, whole and split; three GEMMs; factors in one launch and in two.
    EXPECT_EQ(reached.size(), 10 + 3 + 2) << testing::PrintToString(reached);
  }
}

}  // namespace
}  // namespace aten_ops::native::cuda
