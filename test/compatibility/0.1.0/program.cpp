// A user of 0.1.0: each header, and each public C++ name with and without its default arguments.

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <aten_ops/aten_ops.h>
#include <aten_ops/build_info.h>
#include <aten_ops/chain.h>
#include <aten_ops/export.h>
#include <aten_ops/linear_combination.h>
#include <aten_ops/log_matmul.h>
#include <aten_ops/matrix_exp.h>
#include <aten_ops/max_matmul.h>
#include <aten_ops/multi_margin_loss.h>
#include <aten_ops/overrides.h>
#include <aten_ops/softmax.h>

#include <cmath>
#include <cstdio>
#include <numbers>

namespace {

constexpr double kLog2 = std::numbers::ln2;

void expect_sum(const char* call, const at::Tensor& result, double sum) {
  TORCH_CHECK(std::abs(result.sum().item<double>() - sum) < 1e-5, call, " gives ", result);
}

#define EXPECT_SUM(call, sum) expect_sum(#call, call, sum)

void call_operators() {
  const at::Tensor zeros = at::zeros({2, 2});
  const at::Tensor labels = at::tensor({0, 1}, at::kLong);
  const at::Tensor scores = at::tensor({0.0F, 1.0F, 3.0F, 2.0F}).view({2, 2});
  EXPECT_SUM(aten_ops::softmax(zeros, 1), 2);
  EXPECT_SUM(aten_ops::softmax(zeros, std::nullopt, at::kDouble), 1);
  EXPECT_SUM(aten_ops::log_softmax(zeros, 1), -4 * kLog2);
  EXPECT_SUM(aten_ops::log_softmax(zeros, std::nullopt, at::kDouble), -8 * kLog2);
  EXPECT_SUM(aten_ops::logsumexp(zeros, 1), 2 * kLog2);
  EXPECT_SUM(aten_ops::logsumexp(zeros, {0, 1}, true), 2 * kLog2);
  EXPECT_SUM(aten_ops::logsumexp(zeros, std::nullopt), 2 * kLog2);
  EXPECT_SUM(aten_ops::multi_margin_loss(zeros, labels), 0.5);
  EXPECT_SUM(aten_ops::multi_margin_loss(zeros, labels, 2, 2.0, scores[1], "sum"), 10);
  EXPECT_SUM(aten_ops::linear_combination(scores, scores), 18);
  EXPECT_SUM(aten_ops::log_matmul(zeros, zeros), 4 * kLog2);
  EXPECT_SUM(std::get<0>(aten_ops::max_matmul(zeros, scores)), 10);
  EXPECT_SUM(aten_ops::matrix_exp(zeros), 2);

  const at::Tensor start = scores[0];
  const at::Tensor end = scores[1];
  const at::Tensor length = labels[1];
  EXPECT_SUM(aten_ops::chain_log_partition(zeros, zeros), 2 * kLog2);
  EXPECT_SUM(aten_ops::chain_log_partition(zeros, zeros, start, end, length), 3 + kLog2);
  EXPECT_SUM(aten_ops::chain_marginals(zeros, zeros), 2);
  EXPECT_SUM(aten_ops::chain_marginals(zeros, zeros, start, end, length), 1);
  EXPECT_SUM(std::get<0>(aten_ops::chain_viterbi(scores, zeros)), 4);
  EXPECT_SUM(std::get<1>(aten_ops::chain_viterbi(zeros, zeros, start, end, length)), -1);
}

void use_the_switch() {
  aten_ops::enable_overrides();
  TORCH_CHECK(aten_ops::overrides_enabled());
  aten_ops::disable_overrides();
  TORCH_CHECK(!aten_ops::overrides_enabled());
  const aten_ops::OverrideGuard guard;
  at::zeros({2}).softmax(0);
  const std::map<std::string, int64_t> counts = aten_ops::override_counts();
  TORCH_CHECK(counts.at("_softmax") == 1);
}

}  // namespace

int main() try {
  call_operators();
  use_the_switch();
  std::puts(aten_ops::built_with_cuda() ? "with CUDA" : "without CUDA");
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
