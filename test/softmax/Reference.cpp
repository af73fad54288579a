#include "test/softmax/Reference.h"

#include <algorithm>

#include "test/support/Table.h"

namespace aten_ops::test::reference {
namespace {

// Replaces each row along `dim` by what `transform` makes of it.
template <typename Transform>
at::Tensor map_rows(const at::Tensor& self, int64_t dim, const Transform& transform) {
  const Table x(self.movedim(dim, -1));
  for (int64_t i = 0; i < x.rows(); ++i) {
    std::vector<Real> row(x[i].begin(), x[i].end());
    transform(row);
    std::ranges::copy(row, x[i].begin());
  }
  return x.tensor().movedim(-1, dim);
}

// Each row's sum, in all of its elements.
at::Tensor row_sums(const at::Tensor& self, int64_t dim) {
  return map_rows(self, dim, [](std::vector<Real>& row) { std::ranges::fill(row, sum_of(row)); });
}

// `keeps_digits` marks the results that also have a relative bound.
Expected log_space(const at::Tensor& values, const at::Tensor& keeps_digits) {
  const at::Tensor bounds = 2e-6 + 0x1p-21 * values.abs();
  return {values, bounds.minimum(2e-5 * values.abs().clamp_min(1e-30)).where(keeps_digits, bounds)};
}

// The logarithm of the sum of exp(x - max), with the maximum's own term left out of the sum.
Real log_of_sum(std::vector<Real> row, Real max) {
  if (!std::isfinite(max)) {
    return NAN;
  }
  *std::ranges::find(row, max) = -INFINITY;
  return std::log1p(exponentiate(row, max));
}

// Each entry's term less its probability's share of all terms. For an entry near 1, that is the
// share `rest` of the others less their terms, and is held to the size of those.
Expected row_gradient(const at::Tensor& terms, const at::Tensor& weights, const at::Tensor& is_peak,
                      const at::Tensor& rest, int64_t dim) {
  const at::Tensor sum = row_sums(terms, dim);
  const at::Tensor size = row_sums(terms.abs(), dim);
  const at::Tensor others = terms.masked_fill(is_peak, 0);
  const at::Tensor applies = is_peak & sum.isfinite();
  return gradient(
      (rest * sum - row_sums(others, dim)).where(applies, terms - weights * sum),
      (rest * size + row_sums(others.abs(), dim)).where(applies, terms.abs() + weights * size));
}

}  // namespace

Expected softmax(const at::Tensor& self, int64_t dim) {
  const at::Tensor values = map_rows(self, dim, [](std::vector<Real>& row) {
    const Real sum = exponentiate(row, max_of(row));
    for (Real& term : row) {
      term /= sum;
    }
  });
  // The smallest subnormal. That of float64 is given in the units of float32's bounds.
  const double least = self.scalar_type() == at::kDouble ? 0x1p-1044 : 0x1p-149;
  return {values, (2e-5 * values + least).masked_fill(as_double(self).isinf(), 0)};
}

Expected log_softmax(const at::Tensor& self, int64_t dim) {
  const at::Tensor values = map_rows(self, dim, [](std::vector<Real>& row) {
    const Real max = max_of(row);
    const Real log_sum = log_of_sum(row, max);
    for (Real& x : row) {
      x = (x - max) - log_sum;
    }
  });
  return log_space(values, values.isfinite());
}

Expected logsumexp(const at::Tensor& self, int64_t dim) {
  const auto reduce = [](std::vector<Real>& row) {
    const Real max = max_of(row);
    row[0] = std::isfinite(max) ? max + log_of_sum(row, max) : max;
  };
  return log_space(map_rows(self, dim, reduce).select(dim, 0), as_double(self).amax(dim) == 0);
}

Expected softmax_backward(const at::Tensor& grad, const at::Tensor& output, int64_t dim) {
  const at::Tensor y = as_double(output);
  const at::Tensor is_peak = y > 1 - 0x1p-6;
  return row_gradient(as_double(grad) * y, y, is_peak, row_sums(y.masked_fill(is_peak, 0), dim),
                      dim);
}

Expected log_softmax_backward(const at::Tensor& grad, const at::Tensor& output, int64_t dim) {
  const at::Tensor y = as_double(output);
  return row_gradient(as_double(grad), y.exp(), y > -0x1p-6, -y.expm1(), dim);
}

Expected logsumexp_backward(const at::Tensor& grad, const at::Tensor& self, int64_t dim) {
  const at::Tensor x = as_double(self);
  const at::Tensor is_infinite = logsumexp(x, dim).values.unsqueeze(dim).isinf();
  const at::Tensor has_no_weight = is_infinite & x.lt(INFINITY);
  const at::Tensor values = as_double(grad) * softmax(x, dim).values.masked_fill(has_no_weight, 0);
  return gradient(values, values.abs());
}

}  // namespace aten_ops::test::reference
