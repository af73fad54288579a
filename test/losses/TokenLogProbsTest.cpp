#include <ATen/OpMathType.h>
#include <ATen/ops/stack.h>

#include "aten_ops/losses.h"
#include "test/losses/LogitsChecks.h"
#include "test/support/Derivatives.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

class TokenLogProbs : public OpTest {
 protected:
  // The bits of `used` say which results have a gradient.
  void check(const at::Tensor& x, const at::Tensor& index, const reference::TokenOptions& options,
             unsigned used = 0b111) {
    SCOPED_TRACE(c10::str(describe(x), ", temperature ", options.temperature, ", cap ",
                          options.softcap.value_or(0), ", used ", used));
    std::vector<at::Tensor> grads(3);
    for (size_t i = 0; i < grads.size(); ++i) {
      if ((used >> i & 1U) != 0) {
        grads[i] = layouts_of(random(index.sizes()).to(at::toOpMathType(dtype()))).back();
      }
    }
    const Check run = token_log_probs_check(x, index, options, grads);
    under_each_row_plan([&] { EXPECT_TRUE(run()); });
  }
};

TEST_P(TokenLogProbs, ImpossibleTokenAddsNothingToTheEntropy) {
  const at::Tensor x = leaf(vector({2, 2, -kInf}));
  const auto [log_prob, entropy, logsumexp] = token_log_probs(x, indices({1})[0], -100, 0.5);
  EXPECT_NEAR(log_prob.item<double>(), -std::log(2), 1e-6);
  EXPECT_NEAR(entropy.item<double>(), std::log(2), 1e-6);
  EXPECT_NEAR(logsumexp.item<double>(), 4 + std::log(2), 1e-6);
  const at::Tensor one = entropy.new_ones({});
  const at::Tensor first = gradient(entropy, x, one, /*create_graph=*/true);
  EXPECT_TRUE(holds(first.detach(), {0, 0, 0}));
  EXPECT_TRUE(gradient(first, x, vector({1, 0, 0})).allclose(vector({-1, 1, 0})));
  EXPECT_TRUE(holds(gradient(log_prob, x, one), {-1, 1, 0}));
}

TEST_P(TokenLogProbs, IsRightForEachVocabularyAndEachLayout) {
  for (const int64_t length : {1, 2, 10, 33, 128, 1000, 4099, 50257}) {
    const int64_t rows = 3 + 2000 / length;
    const at::Tensor index = random_targets(rows, length);
    index[1] = -100;
    for (const at::Tensor& x : layouts_of(random({rows, length}, 3))) {
      check(x, index, {.temperature = 0.7});
    }
    check(random({rows, length}, 20), index, {.softcap = 30});
    check(random({rows, length}, 3), index, {.temperature = 0.1, .softcap = 50});
  }
  expect_all_row_strategies_ran();
}

TEST_P(TokenLogProbs, AnyOfTheResultsMayHaveAGradient) {
  const at::Tensor logits = random({3, 5, 40}, 5);
  const at::Tensor tokens = random_targets(15, 40).view({3, 5}).to(at::kInt);
  for (unsigned used = 1; used < 8; ++used) {
    check(logits.slice(1, 0, -1), tokens.slice(1, 1), {.ignore_index = 39}, used);
  }
}

TEST_P(TokenLogProbs, SpecialLogitsStayInTheirRows) {
  for (const int64_t length : {5, 40000}) {
    const at::Tensor x = with_special_scores(random({8, length}));
    x[5] = -kInf;
    x[6].slice(0, 2) = -kInf;
    check(x, indices({0}).expand(8), {});
    check(x, indices({0}).expand(8), {.softcap = 4});
    check(x, indices({-100}).expand(8), {}, 0b001);
  }
}

TEST_P(TokenLogProbs, TakesNoRows) {
  const at::Tensor x = leaf(random({2, 0, 3}));
  const at::Tensor entropy = std::get<1>(token_log_probs(x, indices({0}).expand({2, 0})));
  EXPECT_EQ(gradient(entropy, x, entropy.detach()).sizes(), x.sizes());
}

TEST_P(TokenLogProbs, BadArgumentsAreNamed) {
  const at::Tensor x = random({2, 3});
  const at::Tensor y = indices({0, 1});
  EXPECT_TRUE(
      throws([&] { token_log_probs(x, x); }, {"aten_ops::token_log_probs", "index", "Int"}));
  EXPECT_TRUE(throws([&] { token_log_probs(x, y.unsqueeze(1)); }, {"index", "[2]", "[2, 1]"}));
  EXPECT_TRUE(throws([&] { token_log_probs(x[0][0], y[0]); }, {"at least 1 dimension"}));
  for (const double bad : {0.0, -1.0, kInf, kNaN}) {
    EXPECT_TRUE(throws([&] { token_log_probs(x, y, -100, bad); }, {"temperature", "positive"}));
    EXPECT_TRUE(throws([&] { token_log_probs(x, y, -100, 1, bad); }, {"softcap", "positive"}));
  }
}

INSTANTIATE_OP_TESTS(TokenLogProbs);

using TokenLogProbsInFloat64 = OpTest;

TEST_P(TokenLogProbsInFloat64, HigherOrdersAgreeWithFiniteDifferences) {
  expect_right_higher_orders(
      [](const at::Tensor& x) {
        const auto [a, b, c] = token_log_probs(x, indices({0, -100, 4}), -100, 0.7, 2);
        return at::stack({a, b, c});
      },
      random({3, 5}));
}

TEST_P(TokenLogProbsInFloat64, IndexOutOfRangeIsReported) {
  expect_bad_index([&] { std::get<0>(token_log_probs(random({2, 3}), indices({0, 3}))).cpu(); },
                   "token_log_probs: index is out of range", {"index", "[0, 3)", "got 3"});
}

INSTANTIATE_OP_TESTS(TokenLogProbsInFloat64, {at::kCPU, at::kCUDA}, {at::kDouble});

}  // namespace
}  // namespace aten_ops::test
