#include "test/combination/Reference.h"

#include <ATen/ops/real.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>

#include "test/support/Table.h"

namespace aten_ops::test::reference {
namespace {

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

}  // namespace aten_ops::test::reference
