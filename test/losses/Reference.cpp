#include "test/losses/Reference.h"

#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <map>

#include "test/support/Table.h"

namespace aten_ops::test::reference {
namespace {

// max(0, margin - x[y] + x[j]) for each j, and 0 for y. NaN stays NaN.
std::vector<Real> hinges_of(std::span<const double> x, int64_t y, double margin) {
  std::vector<Real> hinges;
  for (const Real score : x) {
    const Real excess = score - x[y] + margin;
    hinges.push_back(excess <= 0 ? 0 : excess);
  }
  hinges[y] = 0;
  return hinges;
}

Real sum_of_powers(std::vector<Real> terms, int64_t p) {
  for (Real& term : terms) {
    term = p == 1 ? term : term * term;
  }
  return sum_of(terms);
}

}  // namespace

Expected multi_margin_loss(const at::Tensor& self, const at::Tensor& target, int64_t p,
                           double margin, const at::Tensor& weight, std::string_view reduction) {
  const int64_t classes = self.size(1);
  const Table x(self);
  const Table targets(target);
  const Table weights(weight.defined() ? weight : at::ones(classes));
  std::vector<Real> losses;
  for (int64_t i = 0; i < x.rows(); ++i) {
    const auto y = static_cast<int64_t>(targets[0][i]);
    losses.push_back(weights[0][y] * sum_of_powers(hinges_of(x[i], y, margin), p) / classes);
  }
  if (reduction != "none") {
    losses = {sum_of(losses) / (reduction == "mean" ? x.rows() : 1)};
  }
  const Table out = Table::of_shape({static_cast<int64_t>(losses.size())});
  std::ranges::copy(losses, out[0].begin());
  const at::Tensor values = reduction == "none" ? out.tensor() : out.tensor().squeeze();
  return {values, 1e-6 + 1e-5 * values.abs()};
}

std::array<Expected, 2> multi_margin_loss_backward(const at::Tensor& grad, const at::Tensor& self,
                                                   const at::Tensor& target, int64_t p,
                                                   double margin, const at::Tensor& weight,
                                                   std::string_view reduction) {
  const int64_t classes = self.size(1);
  const Table x(self);
  const Table targets(target);
  const Table weights(weight.defined() ? weight : at::ones(classes));
  const Table g(grad.expand(self.size(0)));
  const Table of_scores = Table::of_shape(self.sizes());
  std::map<int64_t, std::vector<Real>> weight_terms;
  for (int64_t i = 0; i < x.rows(); ++i) {
    const auto y = static_cast<int64_t>(targets[0][i]);
    const Real scale = Real{g[0][i]} / classes / (reduction == "mean" ? x.rows() : 1);
    std::vector<Real> slopes = hinges_of(x[i], y, margin);
    weight_terms[y].push_back(scale * sum_of_powers(slopes, p));
    for (Real& slope : slopes) {
      slope = p == 2 ? 2 * slope : slope > 0 ? 1 : slope;
    }
    slopes[y] = -sum_of(slopes);
    std::ranges::transform(slopes, of_scores[i].begin(),
                           [&](Real slope) { return slope * scale * weights[0][y]; });
  }
  const Table of_weight(at::zeros(classes));
  const Table magnitudes(at::zeros(classes));
  for (auto& [y, terms] : weight_terms) {
    of_weight[0][y] = static_cast<double>(sum_of(terms));
    std::ranges::transform(terms, terms.begin(), [](Real term) { return std::abs(term); });
    magnitudes[0][y] = static_cast<double>(sum_of(terms));
  }
  return {gradient(of_scores.tensor(), of_scores.tensor().abs()),
          gradient(of_weight.tensor(), magnitudes.tensor())};
}

}  // namespace aten_ops::test::reference
