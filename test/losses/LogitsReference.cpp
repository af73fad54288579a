#include "test/losses/LogitsReference.h"

#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include "test/support/Table.h"

namespace aten_ops::test::reference {
namespace {

Real times(Real a, Real b) {
  return a == 0 ? 0 : a * b;
}

// Of a log-probability of this size.
Real bound_for(Real surprise) {
  return std::min(2e-6 + 0x1p-21 * surprise, 2e-5 * std::max<Real>(surprise, 1e-30));
}

// One row's distribution.
struct Softmax {
  std::vector<Real> drops;  // of the values, below the largest
  std::vector<Real> slopes;
  std::vector<Real> p;
  Real top = 0;
  Real log_sum = 0;
  Real logsumexp = 0;
  Real mean_drop = 0;

  Softmax(std::span<const double> logits, double temperature, std::optional<double> softcap) {
    std::vector<Real> x(logits.begin(), logits.end());
    if (softcap) {
      // The hyperbolic functions stay finite up to here, and tanh is long flat.
      std::ranges::for_each(x,
                            [&](Real& each) { each = std::clamp(each / *softcap, -5e3L, 5e3L); });
    }
    const Real max = max_of(x);
    for (const Real each : x) {
      const Real cosh = softcap ? std::cosh(each) : 1;
      // Of two values of tanh near 1, the plain difference has too few digits.
      const Real gap =
          softcap ? *softcap * std::sinh(max - each) / (std::cosh(max) * cosh) : max - each;
      drops.push_back(gap / temperature);
      slopes.push_back(1 / (cosh * cosh * temperature));
      p.push_back(std::exp(-drops.back()));
    }
    p[std::ranges::max_element(x) - x.begin()] = 0;
    top = (softcap ? *softcap * std::tanh(max) : max) / temperature;
    log_sum = std::isfinite(max) ? std::log1p(sum_of(p)) : NAN;
    logsumexp = std::isfinite(max) ? top + log_sum : max;
    std::vector<Real> terms;
    for (size_t j = 0; j < p.size(); ++j) {
      p[j] = std::exp(-surprise(j));
      terms.push_back(times(p[j], drops[j]));
    }
    mean_drop = sum_of(terms);
  }

  Real surprise(size_t j) const { return drops[j] + log_sum; }
  Real logsumexp_bound() const { return 2e-6 + 0x1p-21 * (std::abs(logsumexp) + log_sum); }
};

// The gradients of a row's outputs. `shares` are those of the classes' surprises.
struct Seeds {
  std::vector<Real> shares{};
  int64_t target = -1;
  Real own = 0;  // of the target's surprise, besides
  Real entropy = 0;
  Real logsumexp = 0;
  Real logsumexp_terms = 0;
};

void write_gradient(const Softmax& row, const Seeds& seeds, std::span<double> values,
                    std::span<double> bounds) {
  const Real mass = sum_of(seeds.shares);
  for (size_t j = 0; j < values.size(); ++j) {
    const Real share = seeds.shares.empty() ? 0 : seeds.shares[j];
    const bool is_target = std::cmp_equal(j, seeds.target);
    const Real own = seeds.own * (is_target ? std::expm1(-row.surprise(j)) : row.p[j]);
    const Real entropy = seeds.entropy * times(row.p[j], row.drops[j] - row.mean_drop);
    values[j] = row.slopes[j] * (own + row.p[j] * (mass + seeds.logsumexp) - share + entropy);
    const Real terms = row.p[j] * (std::abs(mass) + seeds.logsumexp_terms) + std::abs(share) +
                       std::abs(seeds.entropy) * times(row.p[j], row.drops[j] + row.mean_drop);
    bounds[j] = row.slopes[j] * ((is_target ? 2e-5 : 1e-4) * std::abs(own) + 1e-4 * terms) + 1e-30;
  }
}

// Values and bounds in the shape of `model`, to be filled row by row.
struct Tables {
  Table values;
  Table bounds;

  explicit Tables(at::IntArrayRef shape)
      : values(at::zeros(shape, at::kDouble)), bounds(at::zeros(shape, at::kDouble)) {}

  void set(int64_t row, Real value, Real bound) const {
    values[row][0] = static_cast<double>(value);
    bounds[row][0] = std::isfinite(bound) ? static_cast<double>(bound) : 0;
  }

  Expected as(at::IntArrayRef shape) const {
    return {values.tensor().view(shape), bounds.tensor().view(shape)};
  }

  Expected with_classes_at(int64_t dim) const {
    return {values.tensor().movedim(-1, dim), bounds.tensor().movedim(-1, dim)};
  }
};

Table column(const at::Tensor& values, at::IntArrayRef shape) {
  return Table((values.defined() ? values : at::zeros({})).expand(shape).unsqueeze(-1));
}

Expected reduced(const Tables& rows, Real divisor) {
  const auto total = [&](const Table& table) {
    const double* first = table.tensor().const_data_ptr<double>();
    return sum_of(std::vector<Real>(first, first + table.rows())) / divisor;
  };
  const Tables result({1, 1});
  result.set(0, total(rows.values), total(rows.bounds));
  return result.as({});
}

}  // namespace

ExpectedLoss cross_entropy(const at::Tensor& self, const at::Tensor& target,
                           const LossOptions& options, const at::Tensor& grad) {
  const int64_t dim = self.dim() > 1 ? 1 : 0;
  const int64_t classes = self.size(dim);
  const bool is_soft = target.is_floating_point();
  const Table logits(self.movedim(dim, -1));
  const at::IntArrayRef shape = logits.tensor().sizes().slice(0, self.dim() - 1);
  const Table targets = is_soft ? Table(target.movedim(dim, -1)) : column(target, shape);
  const Table weights(options.weight.defined() ? options.weight : at::ones(classes));
  const Table grads = column(grad, shape);
  const auto index_of = [&](int64_t i) { return is_soft ? -1 : std::llround(targets[i][0]); };
  const auto is_ignored = [&](int64_t i) {
    return !is_soft && index_of(i) == options.ignore_index;
  };

  std::vector<Real> counts(logits.rows());
  for (int64_t i = 0; i < logits.rows(); ++i) {
    counts[i] = is_soft ? 1 : is_ignored(i) ? 0 : weights[0][index_of(i)];
  }
  const std::string_view reduction = options.reduction;
  const Real divisor = reduction == "mean" ? sum_of(counts) : 1;
  const Real kept = 1 - Real{options.smoothing};

  const Tables losses({logits.rows(), 1});
  const Tables of_logits(logits.tensor().sizes());
  const Tables of_target(targets.tensor().sizes());
  for (int64_t i = 0; i < logits.rows(); ++i) {
    if (is_ignored(i)) {
      continue;
    }
    const Softmax row(logits[i], options.temperature, options.softcap);
    const Real g = grads[i][0] / divisor;
    const Real z = options.z_loss;
    Seeds seeds{.target = index_of(i),
                .own = is_soft ? 0 : g * kept * counts[i],
                .logsumexp = times(2 * z * g, row.logsumexp),
                .logsumexp_terms = times(2 * z * std::abs(g), std::abs(row.top) + row.log_sum)};
    std::vector<Real> terms{0 * row.log_sum, times(z, row.logsumexp * row.logsumexp)};
    Real bound = times(2 * z, std::abs(row.logsumexp) * row.logsumexp_bound());
    for (int64_t j = 0; j < classes; ++j) {
      const Real weight = weights[0][j];
      seeds.shares.push_back(
          weight * (options.smoothing / Real(classes) + (is_soft ? kept * targets[i][j] : 0)));
      const Real share = seeds.shares[j] + (j == seeds.target ? kept * weight : 0);
      terms.push_back(times(share, row.surprise(j)));
      bound += times(share, bound_for(row.surprise(j)));
      seeds.shares[j] *= g;
      if (is_soft) {
        of_target.values[i][j] = times(g * kept * weight, row.surprise(j));
        of_target.bounds[i][j] = 1e-4 * std::min(std::abs(of_target.values[i][j]), 1e300) + 1e-30;
      }
    }
    losses.set(i, sum_of(terms), bound);
    if (grads[i][0] != 0) {
      write_gradient(row, seeds, of_logits.values[i], of_logits.bounds[i]);
    }
  }
  return {reduction == "none" ? losses.as(shape) : reduced(losses, divisor),
          of_logits.with_classes_at(dim), of_target.with_classes_at(dim)};
}

std::array<Expected, 4> token_log_probs(const at::Tensor& self, const at::Tensor& index,
                                        const TokenOptions& options, at::TensorList grads) {
  const Table logits(self);
  const at::IntArrayRef shape = index.sizes();
  const Table indices = column(index, shape);
  const std::array g{column(grads[0], shape), column(grads[1], shape), column(grads[2], shape)};
  const Tables log_probs({logits.rows(), 1});
  const Tables entropy({logits.rows(), 1});
  const Tables logsumexp({logits.rows(), 1});
  const Tables of_logits(self.sizes());
  for (int64_t i = 0; i < logits.rows(); ++i) {
    const Softmax row(logits[i], options.temperature, options.softcap);
    Seeds seeds{.entropy = g[1][i][0], .logsumexp = g[2][i][0]};
    seeds.logsumexp_terms = std::abs(seeds.logsumexp);
    if (const int64_t target = std::llround(indices[i][0]); target != options.ignore_index) {
      log_probs.set(i, -row.surprise(target), bound_for(row.surprise(target)));
      seeds.target = target;
      seeds.own = -g[0][i][0];
    }
    entropy.set(i, row.log_sum + row.mean_drop, 2e-6 + 1e-5 * (row.log_sum + row.mean_drop));
    logsumexp.set(i, row.logsumexp, row.logsumexp_bound());
    if (seeds.own != 0 || seeds.entropy != 0 || seeds.logsumexp != 0) {
      write_gradient(row, seeds, of_logits.values[i], of_logits.bounds[i]);
    }
  }
  return {log_probs.as(shape), entropy.as(shape), logsumexp.as(shape), of_logits.as(self.sizes())};
}

}  // namespace aten_ops::test::reference
