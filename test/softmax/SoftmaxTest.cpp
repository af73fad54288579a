#include <ATen/OpMathType.h>
#include <ATen/ops/linspace.h>

#include "aten_ops/softmax.h"
#include "test/softmax/Reference.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class Softmax : public OpTest {
 protected:
  // All three operators of the family.
  void check(const at::Tensor& values, int64_t dim, bool in_each_layout = true) {
    const Expected plain = reference::softmax(values, dim);
    const Expected logarithm = reference::log_softmax(values, dim);
    const Expected total = reference::logsumexp(values, dim);
    for (const at::Tensor& x : in_each_layout ? layouts_of(values) : std::vector{values}) {
      SCOPED_TRACE(c10::str(describe(x), ", dim ", dim));
      under_each_row_plan([&] {
        EXPECT_TRUE(matches(softmax(x, dim), plain));
        EXPECT_TRUE(matches(log_softmax(x, dim), logarithm));
        EXPECT_TRUE(matches(logsumexp(x, dim), total));
      });
    }
  }
};

// So many that a block takes its rows in several turns.
TEST_P(Softmax, IsRightForManyShortRows) {
  for (const int64_t length : {2, 3, 8}) {
    const at::Tensor x = random({200001, length}, 3);
    EXPECT_TRUE(matches(softmax(x, 1), reference::softmax(x, 1)));
  }
}

TEST_P(Softmax, IsRightForEachRowLength) {
  for (const int64_t length : {1,  2,   3,   5,   6,   7,   8,    10,   16,   17,   31,    33,
                               64, 100, 128, 255, 257, 544, 1000, 1025, 4096, 8191, 30522, 65537}) {
    check(random({2 + 3000 / length, length}, 3), 1);
  }
  expect_all_row_strategies_ran();
}

TEST_P(Softmax, IsRightForEachShortRow) {
  for (int64_t length = 1; length <= 50; ++length) {
    check(random({35, length}, 3), 1, false);
    check(random({length, 35}, 3), 0, false);
  }
}

TEST_P(Softmax, IsRightAlongEachDim) {
  for (const Shape& shape : {Shape{5, 21, 37}, Shape{300, 2, 3}, Shape{2, 1, 130, 4},
                             Shape{1100, 40}, Shape{300, 1030}}) {
    for (int64_t dim = -1; dim < std::ssize(shape) - 1; ++dim) {
      check(random(shape, 3), dim);
    }
  }
}

TEST_P(Softmax, IsRightAtEachStorageOffset) {
  for (const int64_t length : {12, 700, 5000}) {
    for (int64_t offset = 1; offset < 8; ++offset) {
      check(random({offset + 5 * length}, 3).slice(0, offset).view({5, length}), 1, false);
    }
  }
}

TEST_P(Softmax, TakesExpandedInput) {
  for (const int64_t dim : {0, 1, 2}) {
    check(random({7, 1, 50}).expand({7, 9, 50}), dim, false);
  }
}

TEST_P(Softmax, TakesOffsetsBeyond32Bits) {
  if (!can_spread_far()) {
    return;
  }
  // With two rows, a single step is that long.
  for (const int64_t rows : {2, 3}) {
    const at::Tensor x = spread_far(random({rows, 40}), 0);
    check(x, 0, false);
    check(x, 1, false);
  }
}

TEST_P(Softmax, TakesMoreRowsThanAGridDimension) {
  check(random({70000, 3}), 1, false);
}

TEST_P(Softmax, WithoutDimCoversTheWholeTensor) {
  const at::Tensor values = random({6, 50, 3});
  for (const at::Tensor& x : layouts_of(values)) {
    const at::Tensor result = softmax(x, std::nullopt);
    ASSERT_EQ(result.sizes(), x.sizes());
    EXPECT_TRUE(matches(result.view(-1), reference::softmax(values.flatten(), 0)));
    EXPECT_TRUE(matches(log_softmax(x, std::nullopt).view(-1),
                        reference::log_softmax(values.flatten(), 0)));
  }
}

TEST_P(Softmax, KeepsItsBoundAtAnyMagnitude) {
  check(random({9, 300}, 30), 1);
  check(random({9, 300}) + 1e4, 1);
  const double huge = dtype() == at::kHalf ? 6e4 : 3e38;
  EXPECT_TRUE(holds(softmax(vector({-huge, -huge}), 0), {0.5, 0.5}));
  EXPECT_TRUE(holds(softmax(vector({huge, -huge, huge}), 0), {0.5, 0, 0.5}));
}

TEST_P(Softmax, KeepsItsBoundOnLongRows) {
  // Equal terms, each too small to move a running sum that starts with a large one.
  const at::Tensor spike = full({1 << 20}, -16.7);
  spike[0] = 0;
  check(spike, 0, false);
  check(at::linspace(0, 2, 1 << 20, at::kDouble).to(options()), 0, false);
}

TEST_P(Softmax, KeepsItsBoundOnLongColumns) {
  check(random({1 << 20, 2}), 0, false);
  const at::Tensor uniform = softmax(full({1 << 24, 2}, 0), 0);
  EXPECT_TRUE(holds(uniform.min(), {0x1p-24}));
  EXPECT_TRUE(holds(uniform.max(), {0x1p-24}));
}

TEST_P(Softmax, SmallProbabilitiesKeepTheirDigits) {
  for (const int64_t length : {2, 3, 16, 197, 1000, 50257}) {
    // Each row has its maximum 0 in another place, further above the rest. The last has a tie.
    const std::array gaps{2.0, 6.0, 12.0, 20.0, 60.0, 90.0, 101.0, 720.0, 20.0};
    const at::Tensor x = -random({std::ssize(gaps), length}).abs();
    for (int64_t i = 0; i < std::ssize(gaps); ++i) {
      x[i] -= gaps[i];
      x[i][i * (length - 1) / (std::ssize(gaps) - 1)] = 0;
    }
    x[-1][0] = 0;
    check(x, 1);
  }
}

TEST_P(Softmax, LogarithmRoundsOnce) {
  // Their sum, 70000, overflows float16, and 1 + exp(-6) is 1 in bfloat16.
  check(full({70000}, 0), 0, false);
  check(vector({0, -6}), 0, false);
  EXPECT_NEAR(log_softmax(full({70000}, 0), 0)[0].item<double>(), -11.156, 0.04);
  EXPECT_NEAR(log_softmax(vector({0, -6}), 0)[0].item<double>(), -0.002476, 1e-5);
}

TEST_P(Softmax, TreatsSpecialValuesAsStockDoes) {
  for (const int64_t length : {2, 10, 64, 1001, 40000}) {
    const at::Tensor x = random({7, length});
    x[0][length - 1] = kNaN;
    x[1][length / 2] = kInf;
    x[2] = -kInf;
    x[3].narrow(0, 0, length - 1) = -kInf;
    x[4].narrow(0, 1, length - 1) = -kInf;
    x[5] = -kInf;
    x[5][0] = kNaN;
    check(x, 1, false);
    check(x.t().contiguous(), 0, false);
    EXPECT_TRUE(softmax(x, 1).isnan().equal(x.softmax(1).isnan()));
  }
  EXPECT_TRUE(holds(softmax(vector({-kInf, 0}), 0), {0, 1}));
}

TEST_P(Softmax, ConvertsToDtypeFirst) {
  const at::Tensor x = random({5, 100}, 3);
  for (const at::ScalarType type : {at::kFloat, at::kDouble, at::kBFloat16}) {
    const at::Tensor result = softmax(x, 1, type);
    EXPECT_EQ(result.scalar_type(), type);
    EXPECT_TRUE(matches(result, reference::softmax(x.to(type), 1)));
  }
  EXPECT_TRUE(holds(softmax(indices({3, 3}), 0, dtype()), {0.5, 0.5}));
}

TEST_P(Softmax, WidensInEachPlanAndLayout) {
  const at::ScalarType wide = at::toOpMathType(dtype());
  for (const int64_t length : {2, 7, 12, 64, 1001, 20003}) {
    const at::Tensor values = random({3 + 1000 / length, length}, 3);
    const Expected plain = reference::softmax(values, 1);
    const Expected logarithm = reference::log_softmax(values, 1);
    for (const at::Tensor& x : layouts_of(values)) {
      SCOPED_TRACE(describe(x));
      under_each_row_plan([&] {
        EXPECT_TRUE(matches(softmax(x, 1, wide), plain));
        EXPECT_TRUE(matches(log_softmax(x, 1, wide), logarithm));
      });
    }
  }
}

TEST_P(Softmax, TakesScalarsAndEmptyTensors) {
  for (const std::optional<int64_t> dim : {std::optional<int64_t>{}, {0}, {-1}}) {
    EXPECT_TRUE(holds(softmax(full({}, 3), dim), {1}));
    EXPECT_EQ(softmax(full({}, 3), dim).dim(), 0);
    EXPECT_EQ(softmax(full({0, 3}, 3), dim).sizes(), at::IntArrayRef({0, 3}));
    EXPECT_TRUE(holds(log_softmax(full({}, 3), dim), {0}));
    EXPECT_EQ(log_softmax(indices({}), dim).scalar_type(), at::kLong);
  }
}

TEST_P(Softmax, RefusesBadArguments) {
  EXPECT_TRUE(throws([] { softmax(random({2, 3}), 2); }, {"softmax", "dim", "[-2, 1]", "got 2"}));
  EXPECT_THROW(softmax(random({0, 3}), -3), c10::IndexError);
  EXPECT_TRUE(throws([] { softmax(indices({1}), 0); }, {"softmax", "self", "Float", "got Long"}));
  EXPECT_TRUE(throws([] { softmax(random({2}), 0, at::kInt); }, {"dtype", "got Int"}));
}

INSTANTIATE_OP_TESTS(Softmax);

// A running float32 sum stops growing at 2^24 terms.
using SoftmaxOfManyTerms = OpTest;

TEST_P(SoftmaxOfManyTerms, RandomColumnsKeepTheBound) {
  const at::Tensor x = random({1 << 24, 2});
  EXPECT_TRUE(matches(softmax(x, 0), reference::softmax(x, 0)));
}

TEST_P(SoftmaxOfManyTerms, ZerosSumToOne) {
  EXPECT_TRUE(holds(softmax(full({1 << 25}, 0), 0).sum(at::kDouble), {1}));
}

INSTANTIATE_OP_TESTS(SoftmaxOfManyTerms, {at::kCPU, at::kCUDA}, {at::kFloat});

}  // namespace
}  // namespace aten_ops::test
