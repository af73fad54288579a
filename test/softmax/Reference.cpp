

#include "test/softmax/Reference.h"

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

Expected log_space(const at::Tensor& values) {
  return {values, 2e-6 + 0x1p-21 * values.abs()};
}

}  // namespace

Expected softmax(const at::Tensor& self, int64_t dim) {
  const at::Tensor values = map_rows(self, dim, [](std::vector<Real>& row) {
    const Real sum = exponentiate(row, max_of(row));
    for (Real& term : row) {
      term /= sum;
    }
  });
  // Outputs under 1e-30 need only be that small.
  return {values,
          (2e-5 * values).masked_fill(values.lt(1e-30) & as_double(self).isfinite(), 1e-30)};
}

Expected log_softmax(const at::Tensor& self, int64_t dim) {
  return log_space(map_rows(self, dim, [](std::vector<Real>& row) {
    const Real max = max_of(row);
    std::vector<Real> terms = row;
    const Real log_sum = std::log(exponentiate(terms, max));
    for (Real& x : row) {
      x = (x - max) - log_sum;
    }
  }));
}

Expected logsumexp(const at::Tensor& self, int64_t dim) {
  const auto reduce = [](std::vector<Real>& row) { row[0] = log_sum_exp(row); };
  return log_space(map_rows(self, dim, reduce).select(dim, 0));
}

Expected softmax_backward(const at::Tensor& grad, const at::Tensor& output, int64_t dim) {
  const at::Tensor y = as_double(output);
  const at::Tensor gy = as_double(grad) * y;
  return gradient(gy - y * row_sums(gy, dim), gy.abs() + y * row_sums(gy.abs(), dim));
}

Expected log_softmax_backward(const at::Tensor& grad, const at::Tensor& output, int64_t dim) {
  const at::Tensor g = as_double(grad);
  const at::Tensor weights = as_double(output).exp();
  return gradient(g - weights * row_sums(g, dim), g.abs() + weights * row_sums(g.abs(), dim));
}

Expected logsumexp_backward(const at::Tensor& grad, const at::Tensor& self, int64_t dim) {
  const at::Tensor x = as_double(self);
  const at::Tensor is_infinite = logsumexp(x, dim).values.unsqueeze(dim).isinf();
  const at::Tensor has_no_weight = is_infinite & x.lt(INFINITY);
  const at::Tensor values = as_double(grad) * softmax(x, dim).values.masked_fill(has_no_weight, 0);
  return gradient(values, values.abs());
}

}  // namespace aten_ops::test::reference
