#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include "aten_ops/sampling.h"
#include "native/sampling/cuda/SamplingPlan.h"
#include "test/sampling/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/Family.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using reference::chi_square_excess;

constexpr double kUsualExcess = 4.5;

class Sampling : public OpTest {
 protected:
  static at::Tensor draws(const at::Tensor& row, int64_t count, double temperature = 1,
                          int64_t top_k = 0, double top_p = 1, double min_p = 0) {
    return std::get<0>(sample(row.expand({count, -1}), temperature, top_k, top_p, min_p));
  }

  static at::Tensor probabilities(const at::Tensor& row, double temperature = 1, int64_t top_k = 0,
                                  double top_p = 1, double min_p = 0) {
    const at::Tensor kept = filter_logits(row, 1, top_k, 1, 0) > -kInf;
    const at::Tensor scaled = row.cpu().to(at::kDouble).where(kept.cpu(), -kInf) / temperature;
    return filter_logits(scaled, 1, 0, top_p, min_p).softmax(0);
  }

  static int64_t count_kept(const at::Tensor& filtered) {
    return (filtered > -kInf).sum().item<int64_t>();
  }
};

TEST_P(Sampling, FrequenciesAreTheProbabilities) {
  for (const int64_t tokens : {7, 300, is_cuda() ? 40000 : 1500}) {
    const at::Tensor row = random({tokens}, 2);
    const int64_t count = is_cuda() || tokens < 1000 ? 60000 : 15000;
    SCOPED_TRACE(tokens);
    EXPECT_LT(chi_square_excess(draws(row, count), probabilities(row)), kUsualExcess);
    EXPECT_LT(chi_square_excess(draws(row, count, 2, tokens / 2, 0.8, 0.01),
                                probabilities(row, 2, tokens / 2, 0.8, 0.01)),
              kUsualExcess);
    const at::Tensor seeds = at::arange(count, options().dtype(at::kLong));
    const at::Tensor seeded = std::get<0>(sample(row.expand({count, -1}), 1, 0, 1, 0, seeds));
    EXPECT_LT(chi_square_excess(seeded, probabilities(row)), kUsualExcess);
    // A planted bias shows.
    EXPECT_GT(chi_square_excess(draws(row, count, 1.1), probabilities(row)), kUsualExcess);
  }
}

TEST_P(Sampling, TheOnlyLiveTokenIsAlwaysDrawn) {
  const at::Tensor row = full({9}, -kInf);
  row[5] = -7;
  const int64_t count = dtype() == at::kHalf ? 10'000'000 : 10'000;
  EXPECT_TRUE((draws(row, count) == 5).all().item<bool>());
}

TEST_P(Sampling, ALongTailOfTinyProbabilitiesIsDrawn) {
  const at::Tensor row = at::cat({vector({0}), full({100'000}, std::log(2e-8))});
  const int64_t count = is_cuda() ? 1'000'000 : 10'000;
  const double expected = static_cast<double>(count) * (1 - probabilities(row)[0].item<double>());
  EXPECT_NEAR((draws(row, count) > 0).sum().item<double>(), expected, 4 * std::sqrt(expected));
}

TEST_P(Sampling, TopKKeepsExactlyKAmongEqualLogits) {
  const at::Tensor row = vector({0.5, 0.25, 0.25}).log();
  const auto [indices, log_probs] = sample(row.expand({30000, -1}), 1, 2);
  EXPECT_LT(chi_square_excess(indices, at::arange(2, -1, -1, at::kDouble) / 3), kUsualExcess);
  EXPECT_TRUE((log_probs.exp() * 3 - (2 - indices)).abs().max().item<double>() < 0.01);
  for (const int64_t k : {1, 129, 20000, 99999}) {
    const at::Tensor kept = filter_logits(full({100000}, 3), 1, k) > -kInf;
    EXPECT_TRUE(kept.cpu().equal(at::arange(100000) < k)) << k;
  }
}

TEST_P(Sampling, TopPStopsWhereTheMassReachesIt) {
  for (const int64_t tenths : {1, 3, 5, 7, 9}) {
    const double top_p = static_cast<double>(tenths) / 10;
    EXPECT_EQ(count_kept(filter_logits(full({10}, 0), 1, 0, top_p)), tenths);
    EXPECT_EQ(count_kept(filter_logits(full({100000}, 0), 1, 1000, top_p)), 100 * tenths);
  }
  EXPECT_TRUE(holds(filter_logits(vector({1, 2, 2}), 2, 0, 0), {-kInf, 1, -kInf}));
}

TEST_P(Sampling, ZeroTemperaturePicksTheFirstLargest) {
  const at::Tensor row = random({70000});
  row[40001] = row[69999] = 9;
  const auto [index, log_probability] = sample(row, 0, 50, 0.5);
  EXPECT_TRUE(holds(index, {40001}));
  EXPECT_TRUE(holds(log_probability, {0}));
  EXPECT_TRUE(holds(filter_logits(vector({1, 2, 2}), 0), {-kInf, 2, -kInf}));
}

TEST_P(Sampling, ABadRowHarmsNoOther) {
  const at::Tensor x = random({4, 50000});
  x[1][31000] = kNaN;
  x[2] = -kInf;
  for (const double top_p : {1.0, 0.9}) {
    const auto [indices, log_probs] = sample(x, 1, 0, top_p);
    EXPECT_TRUE(holds(indices.clamp_max(0), {0, -1, -1, 0}));
    EXPECT_TRUE(holds(log_probs.clamp_max(-99), {-99, kNaN, kNaN, -99}));
  }
}

TEST_P(Sampling, InfiniteLogitsShareTheRow) {
  const at::Tensor row = vector({kInf, 60000, kInf, kInf});
  EXPECT_LT(chi_square_excess(draws(row, 9000), vector({1, 0, 1, 1}).to(at::kDouble) / 3),
            kUsualExcess);
  EXPECT_TRUE(holds(filter_logits(row, 1, 2), {kInf, -kInf, kInf, -kInf}));
}

TEST_P(Sampling, MoreThan2To24Tokens) {
  constexpr int64_t kTokens = (1 << 24) + 11;
  const at::Tensor row = full({kTokens}, -40);
  row.slice(0, -3) = 0;
  EXPECT_GE(draws(row, 2, 1, 0, 0.9).min().item<int64_t>(), kTokens - 3);
  const at::Tensor kept = filter_logits(row, 1, kTokens - 2) > -kInf;
  EXPECT_TRUE(holds(kept.logical_not().nonzero(), {kTokens - 5, kTokens - 4}));
}

TEST_P(Sampling, DrawsFollowTheGenerator) {
  const at::Tensor row = random({1000});
  at::manual_seed(5);
  const at::Tensor first = draws(row, 50);
  EXPECT_FALSE(draws(row, 50).equal(first));
  at::manual_seed(5);
  EXPECT_TRUE(draws(row, 50).equal(first));
  at::Generator own = at::globalContext().defaultGenerator(row.device()).clone();
  own.set_current_seed(5);
  EXPECT_TRUE(std::get<0>(sample(row.expand({50, -1}), 1, 0, 1, 0, {}, own)).equal(first));
}

TEST_P(Sampling, ASeededRowDoesNotDependOnItsBatch) {
  for (const int64_t tokens : {33, 5000, 50257, 1 << 18}) {
    const at::Tensor x = random({is_cuda() ? 150 : 3, tokens}, 3);
    const at::Tensor seeds = at::arange(x.size(0), options().dtype(at::kLong));
    for (const double top_p : {1.0, 0.9}) {
      const auto [indices, log_probs] = sample(x, 0.8, 0, top_p, 0, seeds);
      const auto [index, log_probability] = sample(x[1].clone(), 0.8, 0, top_p, 0, seeds[1]);
      EXPECT_TRUE(same_bits({index, log_probability}, {indices[1], log_probs[1]})) << tokens;
    }
  }
}

TEST_P(Sampling, BadArgumentsAreNamed) {
  const at::Tensor x = random({2, 5});
  const at::Tensor pair = indices({1, 2});
  EXPECT_TRUE(throws([&] { sample(x, -1); }, {"aten_ops::sample", "temperature", "got -1"}));
  EXPECT_TRUE(throws([&] { sample(x, kInf); }, {"temperature", "finite"}));
  EXPECT_TRUE(throws([&] { sample(x, 1, -1); }, {"top_k", "at least 0"}));
  EXPECT_TRUE(throws([&] { filter_logits(x, 1, 0, 1.5); }, {"filter_logits", "top_p", "1.5"}));
  EXPECT_TRUE(throws([&] { filter_logits(x, 1, 0, 1, kNaN); }, {"min_p", "[0, 1]", "nan"}));
  EXPECT_TRUE(throws([&] { sample(pair); }, {"logits", "Long"}));
  EXPECT_TRUE(throws([&] { sample(x[0][0]); }, {"logits", "scalar"}));
  EXPECT_TRUE(throws([&] { sample(random({2, 0})); }, {"at least 1 token"}));
  EXPECT_TRUE(throws([&] { sample(x[0][0].expand({(1 << 30) + 1})); }, {"at most 2^30"}));
  EXPECT_TRUE(throws([&] { sample(x, 1, 0, 1, 0, pair[0]); }, {"seeds", "[2]"}));
  EXPECT_TRUE(
      throws([&] { per_row::sample(x, random({2, 1})); }, {"temperature", "[2]", "[2, 1]"}));
  EXPECT_TRUE(throws([&] { per_row::sample(x, {}, random({2})); }, {"top_k", "Long or Int"}));
  EXPECT_TRUE(throws([&] { per_row::sample(x, {}, {}, pair.cpu()); }, {"top_p", "got 2"}));
  const at::Generator generator = at::globalContext().defaultGenerator(x.device());
  EXPECT_TRUE(throws([&] { sample(x, 1, 0, 1, 0, pair, generator); }, {"seeds or a generator"}));
  EXPECT_EQ(std::get<0>(sample(random({0, 3, 5}))).sizes(), at::IntArrayRef({0, 3}));
}

INSTANTIATE_OP_TESTS(Sampling);

using SamplingDerivatives = OpTest;

TEST_P(SamplingDerivatives, HigherOrdersHoldTheKeptSetFixed) {
  const at::Tensor x = random({3, 9});
  const at::Tensor temperature = vector({0.5, 1, 2});
  const at::Tensor top_k = indices({4, 0, 2});
  const auto both = [&](const at::Tensor& logits, const at::Tensor& hot) {
    const at::Tensor drawn = std::get<1>(per_row::sample(logits, hot, top_k, {}, {}, top_k));
    return per_row::filter_logits(logits, hot, top_k).exp() + drawn.unsqueeze(1);
  };
  expect_right_higher_orders([&](const at::Tensor& each) { return both(each, temperature); }, x);
  expect_right_higher_orders([&](const at::Tensor& each) { return both(x, each); }, temperature);
}

INSTANTIATE_OP_TESTS(SamplingDerivatives, {at::kCPU, at::kCUDA}, {at::kDouble});

using SamplingDeathTest = OpTest;

TEST_P(SamplingDeathTest, ABadSettingInATensorIsNamed) {
  expect_bad_index([&] { per_row::filter_logits(random({2, 5}), vector({1, -1})).cpu(); },
                   "each temperature", {"temperature", "got -1"});
}

INSTANTIATE_OP_TESTS(SamplingDeathTest, {at::kCPU, at::kCUDA}, {at::kFloat});

TEST(SamplingPlan, StagesWhatFitsAndNeedsNoCluster) {
  using namespace native::cuda;
  const DeviceLimits hopper{132, 224 * 1024, 16};
  EXPECT_EQ(c10::str(plan_sampling({128256, 4}, hopper)), "staged Cluster blocks=8 threads=256");
  EXPECT_EQ(c10::str(plan_sampling({151936, 2}, hopper)), "staged Cluster blocks=10 threads=256");
  EXPECT_EQ(c10::str(plan_sampling({1 << 24, 2}, hopper)),
            "streamed Cluster blocks=16 threads=256");
  EXPECT_EQ(c10::str(plan_sampling({128256, 4}, {108, 160 * 1024, 1})),
            "streamed Block blocks=1 threads=256");
}

}  // namespace
}  // namespace aten_ops::test
