#include <ATen/ops/full.h>
#include <ATen/ops/linspace.h>

#include "aten_ops/products.h"
#include "native/products/LogMatmul.h"
#include "test/products/Fixture.h"
#include "test/support/Inputs.h"

namespace aten_ops::test {
namespace {

class LogMatmul : public ProductTest {
 protected:
  void check(const at::Tensor& a, const at::Tensor& b) { check_log_matmul(a, b); }
};

TEST_P(LogMatmul, IsRightAroundTheSizesOfEachKernel) {
  for (const auto [count, m, k, n] : kSizes) {
    check(random({count, m, k}, 3), random({count, k, n}, 3));
  }
  expect_all_product_strategies_ran();
}

TEST_P(LogMatmul, IsRightInEachLayout) {
  for (const auto [count, m, k, n] : {Size{2, 9, 35, 18}, {2, 52, 12, 56}}) {
    const at::Tensor a = random({count, m, k}, 20);
    const at::Tensor b = random({count, k, n}, 20);
    const Expected expected = reference::log_matmul(a, b);
    for_each_layout(a, b, [&](const at::Tensor& x, const at::Tensor& y) {
      under_each_product_plan([&] { EXPECT_TRUE(matches(log_matmul(x, y), expected)); });
    });
  }
  check(random({9, 1}).expand({9, 35}), random({1, 18}).expand({35, 18}));
}

TEST_P(LogMatmul, TakesOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  for (const int64_t dim : {0, 1, 2}) {
    check(spread_far(random({3, 4, 5}), dim), random({3, 5, 2}));
    check(random({3, 2, 4}), spread_far(random({3, 4, 5}), dim));
  }
}

TEST_P(LogMatmul, BroadcastsBatchDimensions) {
  for (const auto& [a, b] : broadcasting_shapes()) {
    check(random(a, 3), random(b, 3));
  }
  check(random({70000, 1, 2}), random({2, 1}));
  check(random({70000, 1, 2}), random({70000, 2, 1}));
  check(random({3, 70}).expand({4, 3, 70}), random({4, 70, 2}));
  check(random({3, 70}).expand({4, 3, 70}), random({70, 2}).expand({4, 70, 2}));
}

TEST_P(LogMatmul, TakesVectorsAsMatmulDoes) {
  const at::Tensor v = random({4});
  const at::Tensor matrices = random({3, 4, 4});
  EXPECT_TRUE(log_matmul(v, matrices).equal(log_matmul(v.view({1, 4}), matrices).squeeze(1)));
  EXPECT_TRUE(log_matmul(matrices, v).equal(log_matmul(matrices, v.view({4, 1})).squeeze(2)));
  EXPECT_TRUE(log_matmul(v, v).equal(log_matmul(v.view({1, 4}), v.view({4, 1})).squeeze()));
}

TEST_P(LogMatmul, IsRightWhereTheShiftedProductIsNot) {
  for (const HardCase& hard : hard_cases()) {
    if (!can_hold(hard)) {
      continue;
    }
    const at::Tensor right = at::full({}, hard.out, at::kDouble);
    const Expected expected{right, 3e-5 + 0x1p-21 * right.abs()};
    under_each_product_plan(
        [&] { EXPECT_TRUE(matches(log_matmul(vector(hard.a), vector(hard.b)), expected)); });
    for (const Size& size : kPlantedSizes) {
      const Planted planted = plant(hard, size);
      check(planted.a, planted.b);
      EXPECT_TRUE(matches(log_matmul(planted.a, planted.b)[planted.row][planted.column], expected));
    }
  }
}

TEST_P(LogMatmul, IsRightAtTheEndsOfTheRange) {
  const double largest = dtype() == at::kDouble ? 1.7e308 : dtype() == at::kHalf ? 6e4 : 3e38;
  const at::Tensor a = random({16, 16});
  const at::Tensor b = random({16, 16});
  // The shifts of output (0, 0) add up to more than the range, though none of its terms do.
  a[0][0] = largest;
  b[0][0] = -largest;
  b[1][0] = largest;
  a[0][1] = -largest;
  // The spread of row 1 exceeds the range, and only its least score reaches column 1.
  a[1][2] = largest / 1.5;
  a[1][3] = -largest / 1.5;
  b.select(1, 1).fill_(-kInf)[3] = 0;
  check(a, b);
}

// Both factors of the only term lie just where splitting them into two bfloat16 loses the most.
TEST_P(LogMatmul, KeepsItsBoundWhereRoundingIsWorst) {
  const at::Tensor wobble = at::linspace(0.97, 1.0, 120, at::kDouble).to(options().device());
  const at::Tensor scores = (1 + wobble * 0x1p-8).log() - 40 * std::log(2.0);
  const at::Tensor a = full({120, 32}, -kInf);
  const at::Tensor b = full({32, 120}, -kInf);
  a.select(1, 0) = 28;
  b[1] = 28;
  a.select(1, 2) = scores + 28;
  b[2] = scores + 28;
  check(a, b);
}

TEST_P(LogMatmul, KeepsItsBoundOnLongSums) {
  constexpr int64_t kDepth = 1 << 19;
  const at::Tensor rising = at::linspace(-20, -9, kDepth, at::kDouble).to(options());
  const auto after_a_large_term = [](double score) {
    return full({kDepth}, score).index_fill(0, indices({0}), 0);
  };
  // Terms, and sums of 32, near half an ulp of the first: a running sum would lose them all.
  for (const at::Tensor& row : {rising, after_a_large_term(-0.3), after_a_large_term(-16.7),
                                after_a_large_term(-17.4), after_a_large_term(-20.2)}) {
    const Expected one = reference::log_matmul(row.view({1, kDepth}), full({kDepth, 1}, 0));
    for (const int64_t size : {1, 5, is_cuda() ? 104 : 8}) {
      const Expected expected{one.values.expand({size, size}), one.bounds};
      under_each_product_plan([&] {
        EXPECT_TRUE(matches(
            log_matmul(row.expand({size, kDepth}), full({}, 0).expand({kDepth, size})), expected));
      });
    }
  }
}

TEST_P(LogMatmul, SpecialValuesReachOnlyTheOutputsThatTheyFeed) {
  for (const Size& size : kPlantedSizes) {
    const auto [a, b] = with_special_values(size);
    check(a, b);
  }
  EXPECT_TRUE(holds(log_matmul(vector({-kInf, -kInf}), vector({0, 0})), {-kInf}));
  EXPECT_TRUE(holds(log_matmul(vector({kInf, 0}), vector({0, 0})), {kInf}));
  EXPECT_TRUE(holds(log_matmul(vector({kInf, 0}), vector({-kInf, 0})), {kNaN}));
}

TEST_P(LogMatmul, LongSumsKeepSpecialValuesAndGradients) {
  for (const Size& size : kLongSizes) {
    const auto [a, b] = with_special_values(size);
    const at::Tensor columns = b.mT().contiguous().mT();
    check(a, columns);
    check_log_gradients(random_gradient(a, b), a, columns);
  }
}

TEST_P(LogMatmul, DirectMethodAloneIsRightToo) {
  const at::Tensor a = random({60, 70}, 3);
  const at::Tensor b = random({70, 60}, 3);
  EXPECT_TRUE(matches(native::log_matmul_direct(a, b), reference::log_matmul(a, b)));
}

TEST_P(LogMatmul, EmptySumIsMinusInfinity) {
  EXPECT_TRUE(holds(log_matmul(random({2, 0}), random({0, 1})), {-kInf, -kInf}));
  EXPECT_EQ(log_matmul(random({0, 2, 3}), random({1, 3, 4})).sizes(), at::IntArrayRef({0, 2, 4}));
}

TEST_P(LogMatmul, RefusesBadArguments) {
  const auto refuses = [](const at::Tensor& a, const at::Tensor& b, const char* what) {
    return throws([&] { log_matmul(a, b); }, {"log_matmul", what});
  };
  EXPECT_TRUE(refuses(random({2, 3}), random({4, 2}), "b to have 3 rows"));
  EXPECT_TRUE(refuses(random({3}), random({1}), "[3] and [1]"));
  EXPECT_TRUE(refuses(random({}), random({1}), "at least 1 dimension"));
  EXPECT_TRUE(refuses(random({2, 1, 1}), random({3, 1, 1}), "broadcast"));
  EXPECT_TRUE(refuses(indices({1}), indices({1}), "got Long"));
  EXPECT_TRUE(refuses(random({1}), indices({1}), "b to have the dtype of a"));
  EXPECT_TRUE(refuses(random({1}), random({1}).to(at::kMeta), "got meta"));
}

INSTANTIATE_OP_TESTS(LogMatmul);

}  // namespace
}  // namespace aten_ops::test
