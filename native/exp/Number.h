#pragma once

#include <c10/macros/Macros.h>

#include <array>
#include <cmath>
#include <concepts>

namespace aten_ops::native {

// A matrix entry, real or complex. A dual one carries its derivative along, so the steps that give
// the exponential also give its Frechet derivative. `R` is a real number, or a vector of them.
template <typename R, bool IsComplex, bool IsDual>
struct Number {
  using Real = R;
  using Value = Number<R, IsComplex, false>;
  static constexpr bool kIsComplex = IsComplex;
  static constexpr int kReals = IsComplex ? 2 : 1;  // in the value, and again in the derivative
  static constexpr int kParts = kReals * (IsDual ? 2 : 1);
  static constexpr int kResult = IsDual ? kReals : 0;  // the first part of what is asked for

  std::array<R, kParts> parts;

  static C10_HOST_DEVICE C10_ALWAYS_INLINE Number zero() {
    Number number;
    for (R& part : number.parts) {
      part = R(0);
    }
    return number;
  }

  C10_HOST_DEVICE C10_ALWAYS_INLINE Value value() const {
    Value number;
    for (int i = 0; i < kReals; ++i) {
      number.parts[i] = parts[i];
    }
    return number;
  }

  // For real parts that are not vectors.
  template <typename Complex>
  C10_HOST_DEVICE void set_value(const Complex& z) {
    parts[kReals - 1] = static_cast<R>(z.imag());
    parts[0] = static_cast<R>(z.real());
  }

  C10_HOST_DEVICE C10_ALWAYS_INLINE Number scaled(const R& factor) const {
    Number number;
    for (int i = 0; i < kParts; ++i) {
      number.parts[i] = parts[i] * factor;
    }
    return number;
  }

  C10_HOST_DEVICE C10_ALWAYS_INLINE void add_scaled(const Number& term, const R& factor) {
    for (int i = 0; i < kParts; ++i) {
      parts[i] = fused(term.parts[i], factor, parts[i]);
    }
  }

  C10_HOST_DEVICE C10_ALWAYS_INLINE void add_product(const Number& a, const Number& b) {
    add_product<0, 0>(a, b);
    if constexpr (IsDual) {
      add_product<0, kReals>(a, b);
      add_product<kReals, 0>(a, b);
    }
  }

  // Of the value. For a complex one it is at most the square root of 2 too large.
  C10_HOST_DEVICE C10_ALWAYS_INLINE R magnitude() const {
    return IsComplex ? absolute(parts[0]) + absolute(parts[kReals - 1]) : absolute(parts[0]);
  }

  static C10_HOST_DEVICE C10_ALWAYS_INLINE R absolute(const R& value) {
    if constexpr (std::floating_point<R>) {
      return std::fabs(value);
    } else {
      return value.abs();
    }
  }

 private:
  template <int A, int B>
  C10_HOST_DEVICE C10_ALWAYS_INLINE void add_product(const Number& a, const Number& b) {
    parts[A + B] = fused(a.parts[A], b.parts[B], parts[A + B]);
    if constexpr (IsComplex) {
      parts[A + B] = parts[A + B] - a.parts[A + 1] * b.parts[B + 1];
      parts[A + B + 1] = fused(a.parts[A], b.parts[B + 1], parts[A + B + 1]);
      parts[A + B + 1] = fused(a.parts[A + 1], b.parts[B], parts[A + B + 1]);
    }
  }

  static C10_HOST_DEVICE C10_ALWAYS_INLINE R fused(const R& a, const R& b, const R& c) {
    if constexpr (std::floating_point<R>) {
      return a * b + c;
    } else {
      return fmadd(a, b, c);
    }
  }
};

}  // namespace aten_ops::native
