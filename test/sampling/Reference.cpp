#include "test/sampling/Reference.h"

#include <ATen/ops/cat.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "test/support/OpTest.h"

namespace aten_ops::test::reference {
namespace {

using Real = long double;

at::Tensor rows_of(const at::Tensor& tensor, int64_t length) {
  return tensor.detach().to(at::kCPU, at::kDouble).reshape({-1, length}).contiguous();
}

Real drop(double logit, double top, double temperature) {
  return logit == top ? 0 : (Real{logit} - top) / (temperature == 0 ? 1 : temperature);
}

// How many of the sorted logits are kept, with the edges moved by `error`.
int64_t count_kept(const std::vector<double>& sorted, const std::array<double, 4>& settings,
                   Real error) {
  const auto [temperature, top_k, top_p, min_p] = settings;
  std::vector<Real> weights;
  for (const double logit : sorted) {
    const bool is_live = sorted[0] == kInf ? logit == kInf : logit > -kInf;
    const double most = temperature == 0 ? 1 : top_k == 0 ? kInf : top_k;
    if (is_live && static_cast<double>(weights.size()) < most) {
      weights.push_back(std::exp(drop(logit, sorted[0], temperature)));
    }
  }
  const Real goal = (top_p + error) * std::accumulate(weights.begin(), weights.end(), Real{0});
  int64_t count = 0;
  for (Real mass = 0; count < std::ssize(weights); mass += weights[count++]) {
    const bool is_too_light = min_p > 0 && weights[count] * (1 + 4 * error) < min_p;
    if (count > 0 && ((top_p < 1 && mass >= goal) || (is_too_light && weights[count] < 1))) {
      break;
    }
  }
  return count;
}

}  // namespace

testing::AssertionResult is_kept_set(const at::Tensor& kept, const at::Tensor& logits,
                                     const SamplingSettings& settings) {
  const int64_t tokens = logits.size(-1);
  const at::Tensor x = rows_of(logits, tokens);
  const at::Tensor flags = rows_of(kept, tokens);
  const at::Tensor columns = at::cat({rows_of(settings.temperature, 1), rows_of(settings.top_k, 1),
                                      rows_of(settings.top_p, 1), rows_of(settings.min_p, 1)},
                                     1);
  const Real error = logits.scalar_type() == at::kDouble ? 1e-6 * 0x1p-29 : 1e-6;
  for (int64_t row = 0; row < x.size(0); ++row) {
    const double* const own = x.const_data_ptr<double>() + row * tokens;
    const double* const is_kept = flags.const_data_ptr<double>() + row * tokens;
    const bool is_bad = std::any_of(own, own + tokens, [](double each) { return each != each; });
    std::vector<int64_t> order(is_bad ? 0 : tokens);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-own[i], i); });
    std::vector<double> sorted;
    std::ranges::transform(order, std::back_inserter(sorted), [&](int64_t i) { return own[i]; });
    std::array<double, 4> given{};
    std::copy_n(columns.const_data_ptr<double>() + 4 * row, 4, given.begin());

    const int64_t count = std::count(is_kept, is_kept + tokens, 1);
    const int64_t least = count_kept(sorted, given, -error);
    const int64_t most = count_kept(sorted, given, error);
    if (count < least || count > most) {
      return testing::AssertionFailure() << "row " << row << " keeps " << count << ", not " << least
                                         << " to " << most << ", with " << c10::Join(" ", given);
    }
    if (!std::all_of(order.begin(), order.begin() + count,
                     [&](int64_t i) { return is_kept[i] == 1; })) {
      return testing::AssertionFailure()
             << "row " << row << " keeps other than the first " << count;
    }
  }
  return testing::AssertionSuccess();
}

at::Tensor log_probabilities(const at::Tensor& kept, const at::Tensor& logits,
                             const at::Tensor& temperature) {
  const int64_t tokens = logits.size(-1);
  const at::Tensor x = rows_of(logits, tokens).where(rows_of(kept, tokens) == 1, -kInf);
  const at::Tensor temperatures = rows_of(temperature, 1);
  for (int64_t row = 0; row < x.size(0); ++row) {
    double* const own = x.mutable_data_ptr<double>() + row * tokens;
    const double top = *std::max_element(own, own + tokens);
    const double hot = temperatures.const_data_ptr<double>()[row];
    Real mass = 0;
    std::for_each(own, own + tokens, [&](double each) { mass += std::exp(drop(each, top, hot)); });
    std::transform(own, own + tokens, own, [&](double each) {
      return top == -kInf ? kNaN : static_cast<double>(drop(each, top, hot) - std::log(mass));
    });
  }
  return x.view(logits.sizes());
}

double chi_square_excess(const at::Tensor& indices, const at::Tensor& probabilities) {
  const at::Tensor all = probabilities.to(at::kCPU, at::kDouble).flatten() * indices.numel();
  const at::Tensor drawn = indices.cpu().flatten().bincount({}, all.numel());
  if (drawn.masked_select(all == 0).any().item<bool>()) {
    return kInf;
  }
  const auto pooled = [&](const at::Tensor& counts) {
    return at::cat({counts.masked_select(all >= 10), counts.masked_select(all < 10).sum().view(1)});
  };
  const at::Tensor expected = pooled(all);
  const at::Tensor terms = (pooled(drawn) - expected).square() / expected.clamp_min(10);
  const auto freedom = static_cast<double>(expected.numel() - 1);
  return (terms.sum().item<double>() - freedom) / std::sqrt(2 * freedom);
}

}  // namespace aten_ops::test::reference
