#include <ATen/ops/linspace.h>

#include "aten_ops/log_matmul.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"
#include "test/support/References.h"

namespace aten_ops::test {
namespace {

class LogMatmul : public OpTest {
 protected:
  static void check(const at::Tensor& a, const at::Tensor& b) {
    EXPECT_TRUE(matches(log_matmul(a, b), reference::log_matmul(a, b)))
        << "a: " << describe(a) << "; b: " << describe(b);
  }
};

TEST_P(LogMatmul, IsRightAroundTheTileSizes) {
  for (const Shape& size : {Shape{1, 1, 1}, Shape{3, 5, 2}, Shape{64, 32, 64}, Shape{65, 33, 63},
                            Shape{33, 129, 17}, Shape{1, 300, 130}, Shape{130, 300, 1}}) {
    check(random({size[0], size[1]}, 3), random({size[1], size[2]}, 3));
  }
}

TEST_P(LogMatmul, IsRightInEachLayout) {
  for (const at::Tensor& a : layouts_of(random({2, 9, 35}, 3))) {
    for (const at::Tensor& b : layouts_of(random({2, 35, 18}, 3))) {
      check(a, b);
    }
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
  check(random({2, 1, 3, 4}), random({5, 4, 2}));
  check(random({3, 4}), random({2, 3, 4, 5}));
  check(random({70000, 1, 2}), random({2, 1}));
}

TEST_P(LogMatmul, TakesVectorsAsMatmulDoes) {
  const at::Tensor v = random({4});
  const at::Tensor matrices = random({3, 4, 4});
  EXPECT_TRUE(log_matmul(v, matrices).equal(log_matmul(v.view({1, 4}), matrices).squeeze(1)));
  EXPECT_TRUE(log_matmul(matrices, v).equal(log_matmul(matrices, v.view({4, 1})).squeeze(2)));
  EXPECT_TRUE(log_matmul(v, v).equal(log_matmul(v.view({1, 4}), v.view({4, 1})).squeeze()));
}

TEST_P(LogMatmul, KeepsItsBoundWhateverTheSpread) {
  for (const double spread : {0.1, 30.0, 300.0, 1e4}) {
    check(random({20, 150}, spread), random({150, 20}, spread));
  }
  check(random({20, 150}) + 1e4, random({150, 20}) - 1e4);
}

TEST_P(LogMatmul, IsRightWhereTheShiftedProductIsNot) {
  const auto dot = [](at::ArrayRef<double> a, at::ArrayRef<double> b) {
    return log_matmul(vector(a), vector(b));
  };
  check(vector({0, -104}).view({1, 2}), vector({-104, 0}).view({2, 1}));
  for (const double mask : {-kInf, -1e4, -1e9}) {
    EXPECT_TRUE(holds(dot({0, -110}, {mask, 0}), {-110}));
  }
  EXPECT_TRUE(holds(dot({-3e9}, {0}), {-3e9}));
}

TEST_P(LogMatmul, KeepsItsBoundOnLongSums) {
  constexpr int64_t kDepth = 1 << 19;
  const at::Tensor zeros = full({kDepth, 1}, 0);
  check(full({1, kDepth}, -0.3).index_fill(1, indices({0}), 0), zeros);
  check(at::linspace(-20, -9, kDepth, at::kDouble).to(options()).view({1, kDepth}), zeros);
}

TEST_P(LogMatmul, SpecialValuesReachOnlyTheOutputsThatTheyFeed) {
  for (const int64_t depth : {3, 200}) {
    const at::Tensor a = random({6, depth});
    const at::Tensor b = random({depth, 20});
    a[0] = -kInf;
    a[1][0] = kInf;
    a[2][depth - 1] = kInf;
    a[3][1] = kNaN;
    a[4].narrow(0, 0, depth - 1) = -kInf;
    b[0][0] = -kInf;
    b[1][1] = kInf;
    b[depth - 1][2] = kNaN;
    check(a, b);
  }
  EXPECT_TRUE(holds(log_matmul(vector({-kInf, -kInf}), vector({0, 0})), {-kInf}));
  EXPECT_TRUE(holds(log_matmul(vector({kInf, 0}), vector({0, 0})), {kInf}));
  EXPECT_TRUE(holds(log_matmul(vector({kInf, 0}), vector({-kInf, 0})), {kNaN}));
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
