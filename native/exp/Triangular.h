#pragma once

#include <cmath>

#include "native/exp/Scaling.h"
#include "native/exp/StoredMatrix.h"

namespace aten_ops::native {

// What is known of exp(A / 2^h) for a triangular A: its zeros, its diagonal and the entries beside
// that. Putting those back after each squaring keeps a large entry from wiping out the rest
// (Al-Mohy and Higham, 2009).
struct Triangular {
  using Complex = StoredMatrix::Complex;

  StoredMatrix matrix;
  int triangles;  // of its Pattern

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
    const Complex value = matrix(i, j);
    return {::ldexp(value.real(), -halvings), ::ldexp(value.imag(), -halvings)};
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

}  // namespace aten_ops::native
