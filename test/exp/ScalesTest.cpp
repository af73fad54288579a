#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/real.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include <cmath>

#include "aten_ops/exp.h"
#include "native/exp/Exponentials.h"
#include "test/exp/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/OpTest.h"

// Tiny entries, huge ones, and both at once.
namespace aten_ops::test {
namespace {

class MatrixExpScales : public OpTest {
 protected:
  static double epsilon() { return dtype() == at::kDouble ? 0x1p-52 : 0x1p-23; }

  static at::Tensor square(at::ArrayRef<double> entries) {
    return vector(entries).view({std::lround(std::sqrt(entries.size())), -1});
  }

  // The rates of a chain that steps up or down at rate 1.
  static at::Tensor birth_and_death(int64_t states) {
    const at::Tensor rates = full({states - 1}, 1).diag(1) + full({states - 1}, 1).diag(-1);
    return rates - rates.sum(1).diag();
  }

  // Calls check(exp) with functions that take a matrix through each kernel, as the corner of a
  // larger one and between neighbours that need no care.
  template <typename Check>
  static void in_each_kernel(int64_t side, const Check& check) {
    for (const int64_t padded : {side, side + 6, native::max_small_side(dtype()) + 1}) {
      SCOPED_TRACE(c10::str("side ", padded));
      const at::Tensor neighbour = random({padded, padded}, 0.1);
      check([&](const at::Tensor& a) {
        const at::Tensor whole = at::constant_pad_nd(a, {0, padded - side, 0, padded - side});
        const at::Tensor all = matrix_exp(at::stack({neighbour, whole, neighbour}));
        EXPECT_TRUE(is_near(all[2].detach(), matrix_exp(neighbour).cpu()));
        return all[1].narrow(0, 0, side).narrow(1, 0, side).contiguous();
      });
    }
  }

  // Whether each entry is within `epsilons` of itself.
  static testing::AssertionResult has_entries(const at::Tensor& actual, const at::Tensor& expected,
                                              double epsilons) {
    const at::Tensor values = expected.cpu().to(at::kDouble);
    return matches(actual, {values, values.abs() * epsilons * 0x1p-23});
  }
};

TEST_P(MatrixExpScales, LongestPathHasItsProbability) {
  in_each_kernel(11, [](const auto& exp) {
    EXPECT_NEAR(exp(full({10}, 0.7).diag(1))[0][10].template item<double>(), 7.784e-9, 1e-12);
    EXPECT_NEAR(exp(0.1 * birth_and_death(11))[0][10].template item<double>(), 2.299e-17, 1e-20);
  });
}

TEST_P(MatrixExpScales, EachEntryOfAChainKeepsItsDigits) {
  for (const int64_t states : {3, 4, 12, 32, 70}) {
    const at::Tensor up = full({states - 1}, 1).diag(1);
    const at::Tensor cycle = full({states}, 1).diag().roll(1, 1) + random({states}).diag();
    for (const double norm : {0.001, 0.7, 9.0, 80.0}) {
      const auto scaled = [&](const at::Tensor& a) { return a * (norm / a.abs().sum(0).max()); };
      const at::Tensor a = at::stack({scaled(birth_and_death(states)), scaled(up), scaled(cycle)});
      const at::Tensor result = matrix_exp(a);
      EXPECT_TRUE(matches(result, reference::metzler_exp(a))) << states << ", " << norm;
      EXPECT_TRUE(norm > 1 || is_near(result, reference::matrix_exp(a))) << states << ", " << norm;
    }
  }
}

TEST_P(MatrixExpScales, LogLikelihoodOfARareChangeHasItsGradient) {
  in_each_kernel(11, [](const auto& exp) {
    const at::Tensor time = leaf(full({}, 0.1));
    const at::Tensor likelihood = exp(time * birth_and_death(11))[0][10].log();
    // The derivative of exp(t Q) is Q exp(t Q).
    const at::Tensor exact = reference::metzler_exp(0.1 * birth_and_death(11)).values;
    const auto expected = (exact[1][10] / exact[0][10] - 1).item<double>();
    EXPECT_NEAR(gradient(likelihood, time, full({}, 1)).template item<double>(), expected,
                1e-3 * expected);
  });
}

TEST_P(MatrixExpScales, BadScalingChangesNoDigits) {
  const at::Tensor balanced = square({-0.1, -0.002, -1e-5, 1, 0, 0, 0, 1, 0});
  const at::Tensor expected = at::real(reference::matrix_exp(balanced));
  in_each_kernel(3, [&](const auto& exp) {
    for (const double ratio : {0x1p8, 3e3, 0x1p20, 1e12, 0x1p40, 7e14, 0x1p60}) {
      const at::Tensor scales = vector({ratio, 1, 1 / ratio});
      const at::Tensor similarity = scales.unsqueeze(1) / scales;
      EXPECT_TRUE(has_entries(exp(balanced * similarity), expected * similarity.cpu(), 100))
          << ratio;
    }
  });
  const double root = std::sqrt(2);
  const double odd = std::sinh(root) / root;
  in_each_kernel(2, [&](const auto& exp) {
    for (const double large : {1e4, 0x1p14, 1e13, 0x1p43, 0x1p120}) {
      const at::Tensor a = leaf(square({1, large, 1 / large, -1}));
      const at::Tensor result = exp(a);
      const at::Tensor exact =
          at::tensor({std::cosh(root) + odd, odd * large, odd / large, std::cosh(root) - odd},
                     at::kDouble)
              .view({2, 2});
      EXPECT_TRUE(has_entries(result.detach(), exact, 30)) << large;
      // That of the trace.
      EXPECT_TRUE(
          has_entries(gradient(result, a, square({1, 0, 0, 1})).contiguous(), exact.t(), 100))
          << large;
    }
  });
}

TEST_P(MatrixExpScales, HugeIncomingGradientDoesNotOverflow) {
  const double incoming = dtype() == at::kDouble ? 1e300 : 1e26;
  in_each_kernel(2, [&](const auto& exp) {
    const at::Tensor a = leaf(square({-1e6, 1e6, 1e6, -1e6}));
    const at::Tensor found = gradient(exp(a), a, square({incoming, 0, 0, 0}));
    EXPECT_LT((found / (incoming / 4) - 1).abs().max().template item<double>(), 1e-5);
  });
}

TEST_P(MatrixExpScales, RatesOfAnySizeGiveAStochasticMatrix) {
  const at::Tensor rates = square({-1, 1, 0, 0.5, -1.5, 1, 0, 2, -2});
  const at::Tensor stationary = at::tensor({0.25, 0.5, 0.25}, at::kDouble).expand({3, 3});
  in_each_kernel(3, [&](const auto& exp) {
    for (const double time : {0x1p6, 0x1p20, 0x1p100}) {
      EXPECT_TRUE(has_entries(exp(time * rates), stationary, 10)) << time;
      EXPECT_TRUE(has_entries(exp(time * rates.t()), stationary.t(), 10)) << time;
    }
    // This diagonal is a rounded sum.
    const at::Tensor others = random({3, 3}, 1e6).abs().fill_diagonal_(0);
    const at::Tensor sums = exp(others - others.sum(1).diag()).sum(1);
    EXPECT_LT((sums - 1).abs().max().template item<double>(), 4 * epsilon());
  });
}

TEST_P(MatrixExpScales, SlowStateDecaysBesideAFastOne) {
  in_each_kernel(2, [](const auto& exp) {
    // The slow eigenvalue is -1/2, to within 2^-60.
    const at::Tensor result = exp(square({-0x1p60, 0x1p30, 0x1p29, -1}));
    EXPECT_NEAR(result[1][1].template item<double>(), std::exp(-0.5), 30 * epsilon());
  });
}

INSTANTIATE_OP_TESTS(MatrixExpScales, {at::kCPU, at::kCUDA}, {at::kFloat, at::kDouble});

}  // namespace
}  // namespace aten_ops::test
