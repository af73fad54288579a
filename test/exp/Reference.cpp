#include "test/exp/Reference.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/real.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <complex>
#include <vector>

namespace aten_ops::test::reference {
namespace {

using Entry = std::complex<long double>;
using Square = std::vector<Entry>;

Square product(const Square& a, const Square& b, int64_t side) {
  Square result(a.size());
  for (int64_t i = 0; i < side; ++i) {
    for (int64_t k = 0; k < side; ++k) {
      for (int64_t j = 0; a[i * side + k] != Entry(0) && j < side; ++j) {
        result[i * side + j] += a[i * side + k] * b[k * side + j];
      }
    }
  }
  return result;
}

// The series of a / 2^squarings term by term, squared that often. Four squarings are enough for
// eigenvalues up to 8.
Square exponential(const Square& a, int64_t side, int squarings) {
  Square sum(a.size());
  for (int64_t i = 0; i < side; ++i) {
    sum[i * side + i] = 1;
  }
  Square term = sum;
  for (int power = 1; power <= 18; ++power) {
    term = product(term, a, side);
    for (size_t i = 0; i < sum.size(); ++i) {
      term[i] *= std::ldexp(1.0L / power, -squarings);
      sum[i] += term[i];
    }
  }
  for (int i = 0; i < squarings; ++i) {
    sum = product(sum, sum, side);
  }
  return sum;
}

}  // namespace

at::Tensor matrix_exp(const at::Tensor& self, int squarings) {
  at::Tensor result =
      self.detach().cpu().to(at::kComplexDouble).clone(at::MemoryFormat::Contiguous);
  const int64_t side = self.size(-1);
  auto* const entries = result.mutable_data_ptr<c10::complex<double>>();
  for (auto* first = entries; first < entries + result.numel(); first += side * side) {
    Square a(side * side);
    std::transform(first, first + side * side, a.begin(),
                   [](c10::complex<double> x) { return Entry(x.real(), x.imag()); });
    std::ranges::transform(exponential(a, side, squarings), first, [](const Entry& x) {
      return c10::complex<double>(static_cast<double>(x.real()), static_cast<double>(x.imag()));
    });
  }
  return result;
}

// After ten squarings, the series follows paths of any length that has weight.
Expected metzler_exp(const at::Tensor& self) {
  const at::Tensor values = at::real(matrix_exp(self, 10));
  // Those of float64 are given in the units of float32's bounds.
  const double share = self.scalar_type() == at::kDouble ? 1e-9 * 0x1p29 : 1e-3;
  const double floor = self.scalar_type() == at::kDouble ? 1e-30 * 0x1p29 : 1e-30;
  return {values, (share * values).where(values > 1e-30, floor)};
}

// The corner of exp([[self, direction], [0, self]]).
at::Tensor matrix_exp_frechet(const at::Tensor& self, const at::Tensor& direction) {
  const at::Tensor blocks =
      at::cat({at::cat({self, direction}, -1), at::cat({at::zeros_like(self), self}, -1)}, -2);
  return reference::matrix_exp(blocks)
      .narrow(-2, 0, self.size(-1))
      .narrow(-1, self.size(-1), self.size(-1));
}

}  // namespace aten_ops::test::reference
