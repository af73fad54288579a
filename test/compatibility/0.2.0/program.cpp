// A user of 0.2.0: each header and C++ name that it added, with and without default arguments, and
// each new operator's type in the dispatcher.

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <aten_ops/alignment.h>
#include <aten_ops/chain.h>
#include <aten_ops/combination.h>
#include <aten_ops/exp.h>
#include <aten_ops/losses.h>
#include <aten_ops/products.h>
#include <aten_ops/sampling.h>

#include <cmath>
#include <cstdio>
#include <numbers>

namespace {

using Tensor = const at::Tensor&;
using Optional = const std::optional<at::Tensor>&;
using One = at::Tensor;
using Two = std::tuple<One, One>;
using Three = std::tuple<One, One, One>;
using Text = std::string_view;
using Cap = std::optional<double>;
using Bytes = std::optional<int64_t>;
using Source = std::optional<at::Generator>;

constexpr double kLog2 = std::numbers::ln2;

// It throws unless the operator has just that type.
template <typename Signature>
void expect_type(const char* name, const char* overload = "") {
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(c10::str("aten_ops::", name).c_str(), overload)
      .typed<Signature>();
}

void check_types() {
  expect_type<One(Tensor, Tensor, Optional, int64_t, Text, double, double, Cap)>("cross_entropy");
  expect_type<Three(Tensor, Tensor, int64_t, double, Cap)>("token_log_probs");
  expect_type<One(Tensor, Tensor, Tensor, Optional, Optional, int64_t, Text, double, double, double,
                  Cap, Bytes)>("linear_cross_entropy");
  expect_type<Three(Tensor, Tensor, Tensor, Optional, int64_t, double, Cap, Bytes)>(
      "linear_token_log_probs");
  expect_type<Two(Tensor, double, int64_t, double, double, Optional, Source)>("sample");
  expect_type<Two(Tensor, Optional, Optional, Optional, Optional, Optional, Source)>("sample",
                                                                                     "per_row");
  expect_type<One(Tensor, double, int64_t, double, double)>("filter_logits");
  expect_type<One(Tensor, Optional, Optional, Optional, Optional)>("filter_logits", "per_row");
  expect_type<One(Tensor, Tensor, Tensor, Tensor, int64_t, Text, bool, bool)>("ctc_loss");
  expect_type<One(Tensor, Tensor, Tensor, Tensor, int64_t, Text, bool)>("rnnt_loss");
  expect_type<Two(Tensor, Tensor, Optional, Optional, int64_t)>("forced_align");
  expect_type<Three(Tensor, Tensor, Optional, Optional, Optional)>("chain_posterior");
  expect_type<Two(Tensor, Tensor, Optional, Optional)>("chain_filter");
  expect_type<One(Tensor, Tensor, Optional, Optional, Optional, int64_t, Source)>("chain_sample");
  using Banded = One(Tensor, Tensor, at::IntArrayRef, Optional, Optional, Optional);
  expect_type<Banded>("chain_log_partition", "banded");
  expect_type<Banded>("chain_marginals", "banded");
  expect_type<Two(Tensor, Tensor, at::IntArrayRef, Optional, Optional, Optional)>("chain_viterbi",
                                                                                  "banded");
}

// Of a tuple, the first result counts.
template <typename Result>
void expect_sum(const char* call, const Result& result, double sum) {
  const at::Tensor first = std::get<0>(std::tuple(result));
  TORCH_CHECK(std::abs(first.sum().item<double>() - sum) < 1e-5, call, " gives ", first);
}

#define EXPECT_SUM(call, sum) expect_sum(#call, aten_ops::call, sum)

void check_language_models(Tensor x, Tensor labels) {
  EXPECT_SUM(cross_entropy(x, labels), kLog2);
  EXPECT_SUM(cross_entropy(x, labels, {}, -1, "sum", 0.1, 0.0, 30.0), 2 * kLog2);
  EXPECT_SUM(token_log_probs(x, labels), -2 * kLog2);
  EXPECT_SUM(token_log_probs(x, labels, 1, 2.0, 30.0), 0);
  EXPECT_SUM(linear_cross_entropy(x, x, labels), kLog2);
  EXPECT_SUM(linear_cross_entropy(x, x, labels, x[0], {}, -1, "sum", 0.1, 0.0, 2.0, 30.0, {}),
             2 * kLog2);
  EXPECT_SUM(linear_token_log_probs(x, x, labels), -2 * kLog2);
  EXPECT_SUM(linear_token_log_probs(x, x, labels, x[0], 1, 2.0, 30.0, {}), 0);

  const at::Tensor one = at::ones({2, 1});
  EXPECT_SUM(sample(one), 0);
  EXPECT_SUM(sample(x, 0.5, 1, 0.9, 0.1, labels, {}), 0);
  EXPECT_SUM(per_row::sample(one), 0);
  EXPECT_SUM(per_row::sample(x, {}, labels, {}, {}, labels, {}), 0);
  EXPECT_SUM(filter_logits(one), 2);
  EXPECT_SUM(filter_logits(one, 0.5, 1, 0.9, 0.1), 4);
  EXPECT_SUM(per_row::filter_logits(one), 2);
  EXPECT_SUM(per_row::filter_logits(one, one[0].div(2), labels, {}, {}), 4);
}

void check_sequences(Tensor x, Tensor labels) {
  const at::Tensor one = labels.slice(0, 1);
  const at::Tensor two = one.add(1);
  const at::Tensor nodes = at::zeros({1, 2, 2, 3});
  EXPECT_SUM(ctc_loss(x.unsqueeze(1), one, two, one), -std::log(0.75));
  EXPECT_SUM(ctc_loss(x.unsqueeze(1), one, two, one, 0, "sum", true, false), -std::log(3));
  EXPECT_SUM(rnnt_loss(nodes, one.unsqueeze(0), two, one), std::log(13.5));
  EXPECT_SUM(rnnt_loss(nodes, one.unsqueeze(0), two, one, 0, "sum", false), -kLog2);
  EXPECT_SUM(forced_align(x.slice(0, 1), one), 1);
  EXPECT_SUM(forced_align(x.unsqueeze(0), one.unsqueeze(0), one, one, 0), 0);

  EXPECT_SUM(chain_posterior(x, x), 2 * kLog2);
  EXPECT_SUM(chain_posterior(x, x, x[0], x[0], one[0]), kLog2);
  EXPECT_SUM(chain_filter(x, x), -4 * kLog2);
  EXPECT_SUM(chain_filter(x, x, x[0], two[0]), -4 * kLog2);
  const at::Tensor only_state = at::zeros({1, 1});
  EXPECT_SUM(chain_sample(only_state, only_state), 0);
  EXPECT_SUM(chain_sample(x, x, {}, {}, one[0].sub(1), 3, {}), -6);
  EXPECT_SUM(banded::chain_log_partition(x, x, {0, 1}), std::log(3));
  EXPECT_SUM(banded::chain_log_partition(x, x, {0, 1}, x[0], x[0], one[0]), kLog2);
  EXPECT_SUM(banded::chain_marginals(x, x, {0, 1}), 2);
  EXPECT_SUM(banded::chain_marginals(x, x, {0, 1}, x[0], x[0], one[0]), 1);
  EXPECT_SUM(banded::chain_viterbi(x.add(1), x, {0, 1}), 2);
  EXPECT_SUM(banded::chain_viterbi(x.add(1), x, {0, 1}, x[0], x[0], one[0]), 1);
}

}  // namespace

int main() try {
  const at::Tensor x = at::zeros({2, 2});
  const at::Tensor labels = at::ones({2}, at::kLong);
  check_types();
  check_language_models(x, labels);
  check_sequences(x, labels);
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
