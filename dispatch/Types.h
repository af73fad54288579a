#pragma once

#include <c10/core/ScalarType.h>
#include <c10/util/Exception.h>

namespace aten_ops::native {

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

// `width` is one of `Widths`.
template <int... Widths, typename Body>
void dispatch_width(int width, const Body& body) {
  const bool found = ((width == Widths && (body.template operator()<Widths>(), true)) || ...);
  TORCH_INTERNAL_ASSERT(found, "no kernel for width ", width);
}

}  // namespace aten_ops::native
