#include <ATen/ops/arange.h>
#include <ATen/ops/promote_types.h>
#include <ATen/ops/rand.h>

#include <random>

#include "aten_ops/products.h"
#include "native/products/LogMatmul.h"
#include "test/products/Fixture.h"

namespace aten_ops::test {
namespace {

class LogMatmulProperty : public ProductTest {
 protected:
  // Calls `body` with random operands, of sizes that favour each kernel in turn.
  void for_operands(double spread, const std::function<void(at::Tensor, at::Tensor)>& body) {
    for (const auto& [least, most] : {std::pair(1, 9), {10, 30}, {51, 64}}) {
      std::uniform_int_distribution<int64_t> size(least, most);
      const int64_t count = most < 50 ? 3 : 1;
      const int64_t k = size(generator_);
      SCOPED_TRACE(c10::str("spread ", spread));
      body(random({count, size(generator_), k}, spread),
           random({count, k, size(generator_)}, spread));
    }
  }

  // The gradient's bound is for scores up to 100 in magnitude. Beyond, a + b itself rounds.
  void check(const at::Tensor& a, const at::Tensor& b, bool has_gradient_bound) {
    check_log_matmul(a, b);
    if (has_gradient_bound) {
      check_log_gradients(random_gradient(a, b), a, b);
    }
    check_weights_sum_to_one(a, b);
  }

  // With a gradient of ones, each row of a's adds up to the finite outputs in that row.
  void check_weights_sum_to_one(const at::Tensor& a, const at::Tensor& b) {
    if (a.element_size() == 2) {
      return;
    }
    const at::Tensor is_finite = reference::log_matmul(a, b).values.isfinite().to(at::kDouble);
    under_each_product_plan([&] {
      const auto [of_a, of_b] = gradients(log_matmul, full(is_finite.sizes(), 1), a, b);
      EXPECT_TRUE(matches(of_a.sum(-1), {is_finite.sum(-1), 1e-4 * is_finite.sum(-1)}));
      EXPECT_TRUE(matches(of_b.sum(-2), {is_finite.sum(-2), 1e-4 * is_finite.sum(-2)}));
    });
  }

  static at::Tensor outside_band(const at::Tensor& x, int64_t below, int64_t above) {
    const at::Tensor offsets =
        at::arange(x.size(-1), x.device()) - at::arange(x.size(-2), x.device()).unsqueeze(1);
    return offsets.lt(-below).logical_or(offsets.gt(above));
  }

  // The share of the outputs that the direct method computed.
  static double direct_share(const at::Tensor& a, const at::Tensor& b) {
    return std::get<1>(native::log_matmul_forward(a, b))
        .lt(0)
        .to(at::kDouble)
        .mean()
        .item<double>();
  }

 private:
  std::mt19937 generator_{7};  // NOLINT(bugprone-random-generator-seed)
};

TEST_P(LogMatmulProperty, HoldsWhateverTheSpread) {
  for (const double spread : {0.1, 3.0, 20.0, 50.0, 300.0, 1e4}) {
    for_operands(spread, [&](const at::Tensor& a, const at::Tensor& b) {
      if (spread <= 50) {
        check(a.clamp(-100, 100), b.clamp(-100, 100), true);
      } else {
        check(a.clamp(-3e4, 3e4), b.clamp(-3e4, 3e4), false);
      }
    });
  }
}

TEST_P(LogMatmulProperty, HoldsUnderMasks) {
  for (const double mask : {-kInf, -1e4, dtype() == at::kHalf ? -3e4 : -1e9}) {
    for_operands(mask == -kInf ? 20 : 3, [&](const at::Tensor& a, const at::Tensor& b) {
      const auto hidden = [](const at::Tensor& x, double share) {
        return at::rand(x.sizes(), x.device()) < share;
      };
      const auto check_masked = [&](const at::Tensor& in_a, const at::Tensor& in_b) {
        check(a.masked_fill(in_a, mask), b.masked_fill(in_b, mask), mask == -kInf);
      };
      check_masked(hidden(a, 0.8), hidden(b, 0.8));
      check_masked(outside_band(a, 0, 2), outside_band(b, 1, 1));
      check_masked(hidden(a.narrow(-1, 0, 1), 0.3), hidden(b.narrow(-1, 0, 1), 0.3));
    });
  }
}

// There the bound has no relative part to hide behind.
TEST_P(LogMatmulProperty, HoldsForOutputsNearZero) {
  for (const double gap : {0, 30, 58, 63, 100, 650}) {
    for_operands(0.3, [&](const at::Tensor& a, const at::Tensor& b) {
      const at::Tensor is_even = at::arange(a.size(-1), a.device()) % 2 == 0;
      const at::Tensor swing = (is_even.to(at::kDouble) - 0.5) * gap;
      const double level = std::log(static_cast<double>(a.size(-1)));
      check((a + swing - level).to(dtype()), (b - swing.unsqueeze(1)).to(dtype()), gap <= 100);
    });
  }
}

TEST_P(LogMatmulProperty, HoldsUnderLargeOffsets) {
  for (const double spread : {3, 50}) {
    for_operands(spread, [&](const at::Tensor& a, const at::Tensor& b) {
      check(a + 1e4, b - 1e4, true);
      check(a + 1e4, b + 1e4, false);
      check(a - (dtype() == at::kHalf ? 3e4 : 1e9), b, false);
    });
  }
}

// Row i's sums lie a little further below the last row's, from certified to lost.
TEST_P(LogMatmulProperty, HoldsAcrossTheEdgeOfTheCertificate) {
  const double edge = dtype() == at::kDouble ? 665 : 64;
  const at::Tensor depths = edge - 8 + at::arange(60, options().dtype(at::kDouble)).unsqueeze(1);
  const at::Tensor a = (random({60, 56}) - depths + edge / 2).to(dtype());
  const at::Tensor b = random({56, 60}) - 3;
  a.select(1, 0) = edge / 2;
  b[0] = -kInf;
  check(a, b, true);
  check(b.mT(), a.mT(), true);
  if (a.element_size() > 2) {
    EXPECT_NEAR(direct_share(a, b), 0.85, 0.1);
  }
}

// The certified product is the fast one, so it must cover what it can.
TEST_P(LogMatmulProperty, ModerateScoresNeedNoDirectMethod) {
  for (const int64_t size : {16, 64, 300}) {
    const at::Tensor a = random({size, size}, 3).to(at::promote_types(dtype(), at::kFloat));
    const at::Tensor b = random({size, size}, 3).to(a.scalar_type());
    EXPECT_EQ(direct_share(a, b), 0);
    EXPECT_EQ(direct_share(a + 1e4, b - 1e9), 0);
    const at::Tensor band = outside_band(a, 2, 2);
    EXPECT_EQ(direct_share(a.masked_fill(band, -kInf), b.masked_fill(band, -kInf)), 0);
    EXPECT_GT(direct_share(a * 1000, b * 1000), 0.5);
  }
}

INSTANTIATE_OP_TESTS(LogMatmulProperty);

}  // namespace
}  // namespace aten_ops::test
