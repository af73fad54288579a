#include "aten_ops/products.h"
#include "native/products/MaxMatmul.h"
#include "test/products/Fixture.h"
#include "test/support/Inputs.h"

namespace aten_ops::test {
namespace {

at::Tensor values_of(const at::Tensor& a, const at::Tensor& b) {
  return std::get<0>(max_matmul(a, b));
}

class MaxMatmul : public ProductTest {
 protected:
  void check(const at::Tensor& a, const at::Tensor& b) {
    SCOPED_TRACE(c10::str("a: ", describe(a), "; b: ", describe(b)));
    const auto expected = reference::max_matmul(a, b);
    under_each_product_plan([&] {
      const auto [values, indices] = max_matmul(a, b);
      EXPECT_TRUE(matches(values, expected.first));
      EXPECT_TRUE(indices.is_contiguous() && indices.cpu().equal(expected.second));
    });
    const at::Tensor grad = random_gradient(a, b);
    check_gradients(values_of, grad, a, b, reference::max_matmul_backward(grad, a, b));
  }

  // Few distinct values, so that most outputs have ties.
  static at::Tensor coarse(at::IntArrayRef shape) { return random(shape).round(); }
};

TEST_P(MaxMatmul, IsRightAroundTheSizesOfEachKernel) {
  for (const auto [count, m, k, n] : kSizes) {
    check(random({count, m, k}), random({count, k, n}));
  }
}

TEST_P(MaxMatmul, IsRightInEachLayout) {
  for (const auto [count, m, k, n] : {Size{2, 9, 35, 18}, {1, 52, 12, 56}}) {
    for_each_layout(random({count, m, k}), random({count, k, n}),
                    [&](const at::Tensor& a, const at::Tensor& b) { check(a, b); });
  }
}

TEST_P(MaxMatmul, BroadcastsBatchDimensions) {
  for (const auto& [a, b] : broadcasting_shapes()) {
    check(random(a), random(b));
  }
  check(random({70000, 1, 2}), random({70000, 2, 1}));
}

TEST_P(MaxMatmul, TakesVectorsAsMatmulDoes) {
  const at::Tensor matrix = vector({1, 5, 4, 2}).view({2, 2});
  const auto [values, indices] = max_matmul(matrix, vector({2, 0}));
  EXPECT_TRUE(holds(values, {5, 6}) && indices.equal(OpTest::indices({1, 0})));
  EXPECT_TRUE(holds(values_of(vector({2, 0}), matrix), {4, 7}));
  EXPECT_EQ(values_of(vector({2, 0}), vector({2, 0})).dim(), 0);
  const auto [of_a, of_b] = gradients(values_of, vector({10, 20}), matrix, vector({2, 0}));
  EXPECT_TRUE(holds(of_a, {0, 10, 20, 0}));
  EXPECT_TRUE(holds(of_b, {20, 10}));
}

TEST_P(MaxMatmul, LowestIndexWinsATie) {
  for (const auto [count, m, k, n] : {Size{5, 4, 9, 4}, {1, 2, 3000, 3}, {1, 52, 200, 56}}) {
    check(coarse({count, m, k}), coarse({count, k, n}));
    // -0 ties with 0.
    const at::Tensor zeros = full({count, m, k}, 0);
    zeros.narrow(2, 0, k / 2) = -0.0;
    check(zeros, full({count, k, n}, -0.0));
  }
}

TEST_P(MaxMatmul, FirstNaNWinsAndImpossibleOutputsPassNothing) {
  for (const Size& size : kPlantedSizes) {
    const auto [a, b] = with_special_values(size);
    check(a, b);
  }
  const at::Tensor impossible = vector({-kInf, -kInf});
  EXPECT_TRUE(
      holds(gradients(values_of, full({}, kNaN), impossible, vector({0, 0})).second, {0, 0}));
}

TEST_P(MaxMatmul, LongSumsKeepTiesAndTheFirstNaN) {
  for (const Size& size : kLongSizes) {
    const auto [a, b] = with_special_values(size);
    a[5][size.k / 2] = kNaN;
    check(a, b.mT().contiguous().mT());
    check(coarse({size.m, size.k}).clamp_max(1), coarse({size.n, size.k}).clamp_max(1).mT());
  }
}

TEST_P(MaxMatmul, GradientKeepsItsBoundOnLongSums) {
  constexpr int64_t kRows = 1 << 20;
  const at::Tensor grad = full({kRows, 1}, 0.003);
  const at::Tensor total = grad[0].cpu().to(at::kDouble) * kRows;
  under_each_product_plan([&] {
    const at::Tensor of_b =
        gradients(values_of, grad, vector({1, 0}).expand({kRows, 2}), full({2, 1}, 0)).second;
    EXPECT_TRUE(matches(of_b[0], {total, 1e-4 * total}));
  });
}

TEST_P(MaxMatmul, RefusesBadArguments) {
  EXPECT_TRUE(throws([] { max_matmul(random({2, 0}), random({0, 3})); },
                     {"max_matmul", "at least 1 column", "[2, 0]"}));
  EXPECT_TRUE(throws([] { max_matmul(random({2, 3}), random({4, 2})); },
                     {"max_matmul", "b to have 3 rows"}));
  EXPECT_TRUE(throws([] { max_matmul(indices({1}), indices({1})); }, {"max_matmul", "got Long"}));
  EXPECT_EQ(values_of(random({0, 2, 3}), random({3, 4})).sizes(), at::IntArrayRef({0, 2, 4}));
}

INSTANTIATE_OP_TESTS(MaxMatmul);

using MaxMatmulDeathTest = OpTest;

TEST_P(MaxMatmulDeathTest, BackwardNamesABadIndex) {
  const auto backward = [](const at::Tensor& chosen) {
    std::get<0>(native::max_matmul_backward(random({1, 2}), chosen.unsqueeze(0), {1, 3}, {3, 2},
                                            {true, true}))
        .cpu();
  };
  EXPECT_TRUE(throws([&] { backward(indices({0})); }, {"indices to have shape [1, 2]"}));
  EXPECT_TRUE(throws([&] { backward(vector({0, 0})); }, {"indices to be Long"}));
  expect_bad_index([&] { backward(indices({0, 3})); }, "indices is out of range",
                   {"indices to be in [0, 3)", "got 3"});
}

INSTANTIATE_OP_TESTS(MaxMatmulDeathTest, {at::kCPU, at::kCUDA}, {at::kFloat});

}  // namespace
}  // namespace aten_ops::test
