#pragma once

#include <ATen/ops/empty.h>

#include <cmath>
#include <span>

#include "test/support/Bounds.h"

// What the references are written in: tables of doubles, and sums in long double.
namespace aten_ops::test::reference {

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
inline Real sum_of(std::span<const Real> terms) {
  if (terms.size() <= 1) {
    return terms.empty() ? 0 : terms[0];
  }
  return sum_of(terms.first(terms.size() / 2)) + sum_of(terms.subspan(terms.size() / 2));
}

// NaN if any term is.
inline Real max_of(std::span<const Real> terms) {
  Real max = -INFINITY;
  for (const Real term : terms) {
    max = std::isnan(term) || term > max ? term : max;
  }
  return max;
}

// Replaces each term by exp(term - shift), and returns their sum.
inline Real exponentiate(std::vector<Real>& terms, Real shift) {
  for (Real& term : terms) {
    term = std::exp(term - shift);
  }
  return sum_of(terms);
}

inline Real log_sum_exp(std::vector<Real>& terms) {
  const Real max = max_of(terms);
  return std::isfinite(max) ? max + std::log(exponentiate(terms, max)) : max;
}

inline at::Tensor as_double(const at::Tensor& tensor) {
  return tensor.detach().cpu().to(at::kDouble);
}

// Weights under 1e-30 may flush to zero.
inline Expected gradient(const at::Tensor& values, const at::Tensor& absolute_terms) {
  return {values, 1e-4 * absolute_terms + 1e-30};
}

}  // namespace aten_ops::test::reference
