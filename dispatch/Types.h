#pragma once

#include <ATen/OpMathType.h>
#include <c10/core/ScalarType.h>
#include <c10/util/Exception.h>

namespace aten_ops::native {

struct BoolByte;

// Each helper turns a run-time value into a template argument of the generic lambda `body`:
//   dispatch_floating(dtype, [&]<typename scalar_t>() { ... });

// float32 or float64: the types that kernels compute in.
template <typename Body>
void dispatch_opmath(c10::ScalarType dtype, const Body& body) {
  if (dtype == c10::kFloat) {
    body.template operator()<float>();
  } else {
    TORCH_INTERNAL_ASSERT(dtype == c10::kDouble, "no kernel for dtype ", dtype);
    body.template operator()<double>();
  }
}

template <typename Body>
void dispatch_floating(c10::ScalarType dtype, const Body& body) {
  if (dtype == c10::kHalf) {
    body.template operator()<c10::Half>();
  } else if (dtype == c10::kBFloat16) {
    body.template operator()<c10::BFloat16>();
  } else {
    dispatch_opmath(dtype, body);
  }
}

// The four floating types, complex64 and complex128.
constexpr bool is_inexact(c10::ScalarType dtype) {
  return dtype == c10::kFloat || dtype == c10::kDouble || dtype == c10::kHalf ||
         dtype == c10::kBFloat16 || dtype == c10::kComplexFloat || dtype == c10::kComplexDouble;
}

template <typename Body>
void dispatch_inexact(c10::ScalarType dtype, const Body& body) {
  if (dtype == c10::kComplexFloat) {
    body.template operator()<c10::complex<float>>();
  } else if (dtype == c10::kComplexDouble) {
    body.template operator()<c10::complex<double>>();
  } else {
    dispatch_floating(dtype, body);
  }
}

// Also bool, as BoolByte, and the integers, as unsigned ones: sums and products have the same bits.
template <typename Body>
void dispatch_arithmetic(c10::ScalarType dtype, const Body& body) {
  const size_t bytes = c10::elementSize(dtype);
  if (is_inexact(dtype)) {
    dispatch_inexact(dtype, body);
  } else if (dtype == c10::kBool) {
    body.template operator()<BoolByte>();
  } else if (bytes == 1) {
    body.template operator()<uint8_t>();
  } else if (bytes == 2) {
    body.template operator()<uint16_t>();
  } else if (bytes == 4) {
    body.template operator()<uint32_t>();
  } else {
    body.template operator()<uint64_t>();
  }
}

// Whether a kernel can take `narrow` to `wide`, or back, without a conversion of its own.
constexpr bool is_same_or_opmath(c10::ScalarType narrow, c10::ScalarType wide) {
  return narrow == wide ||
         (wide == c10::kFloat && (narrow == c10::kHalf || narrow == c10::kBFloat16));
}

// Two template arguments, for dtypes that pass is_same_or_opmath.
template <typename Body>
void dispatch_widening(c10::ScalarType narrow, c10::ScalarType wide, const Body& body) {
  TORCH_INTERNAL_ASSERT(is_same_or_opmath(narrow, wide), "no kernel for ", narrow, " and ", wide);
  dispatch_floating(narrow, [&]<typename narrow_t>() {
    if (narrow == wide) {
      body.template operator()<narrow_t, narrow_t>();
    } else {
      body.template operator()<narrow_t, at::opmath_type<narrow_t>>();
    }
  });
}

// `width` is one of `Widths`.
template <int... Widths, typename Body>
void dispatch_width(int width, const Body& body) {
  const bool found = ((width == Widths && (body.template operator()<Widths>(), true)) || ...);
  TORCH_INTERNAL_ASSERT(found, "no kernel for width ", width);
}

// Calls body.operator()<Flag>().
template <typename Body>
void dispatch_flag(bool flag, const Body& body) {
  flag ? body.template operator()<true>() : body.template operator()<false>();
}

}  // namespace aten_ops::native
