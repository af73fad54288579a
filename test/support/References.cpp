#include "test/support/References.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/real.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <map>
#include <span>

namespace aten_ops::test::reference {
namespace {

using Real = long double;

// A contiguous float64 copy on the CPU, seen as rows along its last dimension.
class Table {
 public:
  explicit Table(const at::Tensor& source)
      : tensor_(source.detach().cpu().to(at::kDouble, false, /*copy=*/true).contiguous()),
        data_(tensor_.data_ptr<double>()),
        width_(tensor_.size(-1)) {}

  static Table of_shape(at::IntArrayRef shape) { return Table(at::empty(shape, at::kDouble)); }

  const at::Tensor& tensor() const { return tensor_; }
  int64_t rows() const { return tensor_.numel() / width_; }
  std::span<double> operator[](int64_t row) const {
    return {data_ + row * width_, data_ + (row + 1) * width_};
  }

 private:
  at::Tensor tensor_;
  double* data_;
  int64_t width_;
};

// Pairwise, since a long running sum errs by more than the float64 bounds, even in long double.
Real sum_of(std::span<const Real> terms) {
  if (terms.size() <= 1) {
    return terms.empty() ? 0 : terms[0];
  }
  return sum_of(terms.first(terms.size() / 2)) + sum_of(terms.subspan(terms.size() / 2));
}

// NaN if any term is.
Real max_of(std::span<const Real> terms) {
  Real max = -INFINITY;
  for (const Real term : terms) {
    max = std::isnan(term) || term > max ? term : max;
  }
  return max;
}

// Replaces each term by exp(term - shift), and returns their sum.
Real exponentiate(std::vector<Real>& terms, Real shift) {
  for (Real& term : terms) {
    term = std::exp(term - shift);
  }
  return sum_of(terms);
}

Real log_sum_exp(std::vector<Real>& terms) {
  const Real max = max_of(terms);
  return std::isfinite(max) ? max + std::log(exponentiate(terms, max)) : max;
}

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

at::Tensor as_double(const at::Tensor& tensor) {
  return tensor.detach().cpu().to(at::kDouble);
}

// Each row's sum, in all of its elements.
at::Tensor row_sums(const at::Tensor& self, int64_t dim) {
  return map_rows(self, dim, [](std::vector<Real>& row) { std::ranges::fill(row, sum_of(row)); });
}

Expected log_space(const at::Tensor& values) {
  return {values, 2e-6 + 0x1p-21 * values.abs()};
}

// Weights under 1e-30 may flush to zero.
Expected gradient(const at::Tensor& values, const at::Tensor& absolute_terms) {
  return {values, 1e-4 * absolute_terms + 1e-30};
}

// The terms a[i, k] + b[k, j] of a product. Row i counts through the whole batch.
class Terms {
 public:
  Terms(const at::Tensor& a, const at::Tensor& b)
      : a_(a),
        b_(b.mT()),
        batch_(at::infer_size(a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2))),
        rows_(a_.expand(batch_of(a.size(-2), a.size(-1)))),
        columns_(b_.expand(batch_of(b.size(-1), a.size(-1)))) {}

  std::vector<int64_t> out_shape() const { return batch_of(a_.size(-2), b_.size(-2)); }

  // Calls body(i, j, terms) for each output.
  template <typename Body>
  void for_each(const Body& body) const {
    std::vector<Real> terms(a_.size(-1));
    for (int64_t i = 0; i < rows_.rows(); ++i) {
      for (int64_t j = 0; j < b_.size(-2); ++j) {
        std::ranges::transform(rows_[i], columns_[column_of(i, j)], terms.begin(),
                               [](Real x, Real y) { return x + y; });
        body(i, j, terms);
      }
    }
  }

  // to_weights(terms) turns an output's terms into their weights, or says that it has none.
  template <typename ToWeights>
  std::array<Expected, 2> gradients(const at::Tensor& grad, double slack,
                                    const ToWeights& to_weights) const {
    const Table g(grad);
    const auto zeros = [](const Table& like) {
      return Table(like.tensor().new_zeros(like.tensor().sizes()));
    };
    const std::array<Table, 2> sums{zeros(rows_), zeros(columns_)};
    const std::array<Table, 2> magnitudes{zeros(rows_), zeros(columns_)};
    for_each([&](int64_t i, int64_t j, std::vector<Real>& weights) {
      const size_t count = to_weights(weights) ? weights.size() : 0;
      for (const int side : {0, 1}) {
        const int64_t line = side == 0 ? i : column_of(i, j);
        for (size_t k = 0; k < count; ++k) {
          sums[side][line][k] += static_cast<double>(weights[k] * g[i][j]);
          magnitudes[side][line][k] += static_cast<double>(std::abs(weights[k] * g[i][j]));
        }
      }
    });
    const auto expected = [&](int side, const at::Tensor& operand) {
      return Expected{sums[side].tensor().sum_to_size(operand.sizes()),
                      1e-4 * magnitudes[side].tensor().sum_to_size(operand.sizes()) + slack};
    };
    const Expected of_b = expected(1, b_);
    return {expected(0, a_), {of_b.values.mT(), of_b.bounds.mT()}};
  }

 private:
  std::vector<int64_t> batch_of(int64_t rows, int64_t columns) const {
    std::vector<int64_t> shape = batch_;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  }

  int64_t column_of(int64_t i, int64_t j) const { return i / a_.size(-2) * b_.size(-2) + j; }

  at::Tensor a_;
  at::Tensor b_;  // transposed
  std::vector<int64_t> batch_;
  Table rows_;
  Table columns_;
};

// Rounds the terms as an addition in `dtype` does. Returns the first NaN, else the first greatest.
int64_t round_and_choose(std::vector<Real>& terms, at::ScalarType dtype) {
  for (Real& term : terms) {
    term = dtype == at::kDouble ? static_cast<double>(term) : static_cast<float>(term);
  }
  const auto nan = std::ranges::find_if(terms, [](Real term) { return std::isnan(term); });
  return (nan != terms.end() ? nan : std::ranges::max_element(terms)) - terms.begin();
}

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

// A product of real or complex matrices, as complex numbers, with each sum of absolute terms in
// place of its bound.
Expected product(const at::Tensor& left, const at::Tensor& right) {
  const at::Tensor a = left.detach().cpu().to(at::kComplexDouble).resolve_conj();
  const at::Tensor b = right.detach().cpu().to(at::kComplexDouble).resolve_conj();
  const Table rows(at::view_as_real(a).flatten(1));
  const Table columns(at::view_as_real(b.t()).flatten(1));
  const Table out = Table::of_shape({a.size(0), b.size(1), 2});
  std::vector<Real> real(a.size(1));
  std::vector<Real> imaginary(a.size(1));
  for (int64_t entry = 0; entry < out.rows(); ++entry) {
    const std::span<double> x = rows[entry / columns.rows()];
    const std::span<double> y = columns[entry % columns.rows()];
    for (size_t k = 0; k < real.size(); ++k) {
      real[k] = Real{x[2 * k]} * y[2 * k] - Real{x[2 * k + 1]} * y[2 * k + 1];
      imaginary[k] = Real{x[2 * k]} * y[2 * k + 1] + Real{x[2 * k + 1]} * y[2 * k];
    }
    out[entry][0] = static_cast<double>(sum_of(real));
    out[entry][1] = static_cast<double>(sum_of(imaginary));
  }
  return {at::view_as_complex(out.tensor()), a.abs().mm(b.abs())};
}

// Such a product as `slices` slices like those of `model`, and real if that is.
Expected shaped_like(const Expected& matrix, const at::Tensor& model, int64_t slices) {
  std::vector<int64_t> shape = model.sizes().vec();
  shape[0] = slices;
  const at::Tensor values = model.is_complex() ? matrix.values : at::real(matrix.values);
  return {values.reshape(shape), matrix.bounds.reshape(shape)};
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
  return {values, (2e-5 * values).masked_fill(values.lt(1e-30) & values.gt(0), 1e-30)};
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
  const at::Tensor is_impossible = as_double(self).isneginf().all(dim, /*keepdim=*/true);
  const at::Tensor values =
      as_double(grad) * softmax(self, dim).values.masked_fill(is_impossible, 0);
  return gradient(values, values.abs());
}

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

Expected linear_combination(const at::Tensor& input, const at::Tensor& coefficients) {
  const int64_t n = input.size(0);
  const Expected sums = product(coefficients, input.reshape({n, -1}));
  const double relative = 1e-6 * std::max(1.0, static_cast<double>(n) / 16);
  return shaped_like({sums.values, std::min(relative, 1e-4) * sums.bounds}, input,
                     coefficients.size(0));
}

std::array<Expected, 2> linear_combination_backward(const at::Tensor& grad, const at::Tensor& input,
                                                    const at::Tensor& coefficients) {
  const at::Tensor g = grad.reshape({grad.size(0), -1});
  const Expected of_input = product(coefficients.mH(), g);
  const Expected of_coefficients = product(g, input.reshape({input.size(0), -1}).mH());
  return {shaped_like(gradient(of_input.values, of_input.bounds), input, input.size(0)),
          shaped_like(gradient(of_coefficients.values, of_coefficients.bounds), coefficients,
                      coefficients.size(0))};
}

Expected log_matmul(const at::Tensor& a, const at::Tensor& b) {
  const Terms terms(a, b);
  const Table out = Table::of_shape(terms.out_shape());
  terms.for_each([&](int64_t i, int64_t j, std::vector<Real>& each) {
    out[i][j] = static_cast<double>(log_sum_exp(each));
  });
  return {out.tensor(), 3e-5 + 0x1p-21 * out.tensor().abs()};
}

std::array<Expected, 2> log_matmul_backward(const at::Tensor& grad, const at::Tensor& a,
                                            const at::Tensor& b) {
  const double largest =
      grad.numel() == 0 ? 0 : as_double(grad).abs().nan_to_num(0, 0).max().item<double>();
  return Terms(a, b).gradients(grad, 1e-7 * largest, [](std::vector<Real>& each) {
    const Real max = max_of(each);
    if (max == -INFINITY) {
      return false;
    }
    const Real sum = exponentiate(each, max);
    for (Real& term : each) {
      term /= sum;
    }
    return true;
  });
}

std::pair<Expected, at::Tensor> max_matmul(const at::Tensor& a, const at::Tensor& b) {
  const Terms terms(a, b);
  const Table values = Table::of_shape(terms.out_shape());
  const Table indices = Table::of_shape(terms.out_shape());
  terms.for_each([&](int64_t i, int64_t j, std::vector<Real>& each) {
    const int64_t best = round_and_choose(each, a.scalar_type());
    values[i][j] = static_cast<double>(each[best]);
    indices[i][j] = static_cast<double>(best);
  });
  return {{values.tensor(), values.tensor().new_zeros({})}, indices.tensor().to(at::kLong)};
}

std::array<Expected, 2> max_matmul_backward(const at::Tensor& grad, const at::Tensor& a,
                                            const at::Tensor& b) {
  return Terms(a, b).gradients(grad, 0, [&](std::vector<Real>& each) {
    const int64_t best = round_and_choose(each, a.scalar_type());
    const bool is_possible = each[best] != -INFINITY;
    std::ranges::fill(each, 0);
    each[best] = 1;
    return is_possible;
  });
}

}  // namespace aten_ops::test::reference
