#pragma once

#include <c10/core/ScalarType.h>

#include <cmath>

#include "native/core/Matrix.h"

namespace aten_ops::native {

// Which of a matrix's strict triangles have an entry that is not 0.
enum Triangles : uint8_t { kHasUpper = 1, kHasLower = 2, kHasBoth = 3 };

// What is known of exp(A / 2^h) for a triangular A: its zeros, its diagonal and the entries beside
// that. Putting those back after each squaring keeps a large entry from wiping out the rest
// (Al-Mohy and Higham, 2009). This is rare work, so it has one form, in complex128, for all dtypes.
struct Triangular {
  using Complex = c10::complex<double>;

  const void* data;
  MatrixStrides strides;
  c10::ScalarType dtype;
  int triangles;

  C10_HOST_DEVICE bool knows(int64_t i, int64_t j) const {
    return triangles != kHasBoth && (is_zero(i, j) || (i - j <= 1 && j - i <= 1));
  }

  C10_HOST_DEVICE Complex entry(int64_t i, int64_t j, int halvings) const {
    if (is_zero(i, j)) {
      return 0;
    }
    const Complex first = read(i, i, halvings);
    if (i == j) {
      return exponential(first);
    }
    const Complex second = read(j, j, halvings);
    const Complex coupling = read(i, j, halvings);
    if (coupling == Complex(0)) {
      return 0;
    }
    // The coupling times (e^a - e^b) / (a - b), in a form that neither cancels nor overflows early.
    const Complex greater = first.real() > second.real() ? first : second;
    const Complex gap = (first.real() > second.real() ? second : first) - greater;
    const Complex root = exponential(greater * 0.5);
    const Complex ratio = gap == Complex(0) ? Complex(1) : exponential_minus_one(gap) / gap;
    return times(times(coupling * ratio, root), root);
  }

 private:
  C10_HOST_DEVICE bool is_zero(int64_t i, int64_t j) const {
    return i != j && (triangles & (i < j ? kHasUpper : kHasLower)) == 0;
  }

  C10_HOST_DEVICE Complex read(int64_t i, int64_t j, int halvings) const {
    const int64_t at = i * strides.row + j * strides.column;
    const Complex value = dtype == c10::kFloat          ? element<float>(at)
                          : dtype == c10::kDouble       ? element<double>(at)
                          : dtype == c10::kHalf         ? element<c10::Half>(at)
                          : dtype == c10::kBFloat16     ? element<c10::BFloat16>(at)
                          : dtype == c10::kComplexFloat ? element<c10::complex<float>>(at)
                                                        : element<Complex>(at);
    return {::ldexp(value.real(), -halvings), ::ldexp(value.imag(), -halvings)};
  }

  template <typename scalar_t>
  C10_HOST_DEVICE Complex element(int64_t at) const {
    return Complex(static_cast<const scalar_t*>(data)[at]);
  }

  // These keep a real number real, even if it overflows.

  static C10_HOST_DEVICE Complex times(const Complex& a, const Complex& b) {
    return a.imag() == 0 && b.imag() == 0 ? Complex(a.real() * b.real()) : a * b;
  }

  static C10_HOST_DEVICE Complex exponential(const Complex& z) {
    const double size = ::exp(z.real());
    return z.imag() == 0 ? Complex(size) : Complex(::cos(z.imag()), ::sin(z.imag())) * size;
  }

  static C10_HOST_DEVICE Complex exponential_minus_one(const Complex& z) {
    const double growth = ::expm1(z.real());
    if (z.imag() == 0) {
      return growth;
    }
    const double sine = ::sin(z.imag() / 2);
    const double versine = 2 * sine * sine;
    return {growth * (1 - versine) - versine, (growth + 1) * 2 * sine * ::cos(z.imag() / 2)};
  }
};

// What the host finds out about a large matrix.
struct ExpScaling {
  int32_t squarings;
  int32_t triangles;
};

// Element `index` of a contiguous batch `x` of exponentials of `a`, after `step` squarings.
template <typename T>
C10_HOST_DEVICE void restore_element(T* x, const T* a, const ExpScaling* scalings, int64_t side,
                                     int step, int64_t index) {
  const int64_t item = index / side / side;
  const int64_t i = index / side % side;
  const int64_t j = index % side;
  const ExpScaling scaling = scalings[item];
  const Triangular matrix{
      a + item * side * side, {side, 1}, c10::CppTypeToScalarType<T>::value, scaling.triangles};
  if (matrix.knows(i, j)) {
    const Triangular::Complex value =
        matrix.entry(i, j, scaling.squarings > step ? scaling.squarings - step : 0);
    if constexpr (c10::is_complex<T>::value) {
      x[index] = T(value);
    } else {
      x[index] = static_cast<T>(value.real());
    }
  }
}

}  // namespace aten_ops::native
