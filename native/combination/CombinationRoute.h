#pragma once

#include <c10/core/DeviceType.h>
#include <c10/core/ScalarType.h>

#include <ostream>

#include "native/core/MatrixProducts.h"

namespace aten_ops::native {

// A linear combination, and the gradient of its coefficients, are both a product of (m, k) and
// (k, n). They differ in which size is usually the long one.
enum class Route : uint8_t {
  Slices,         // vectors run along n, and k is a loop
  InnerProducts,  // vectors run along k, which is summed in parts
  Gemm,           // cuBLAS
};

// `usual` is Slices for a linear combination, and InnerProducts for that gradient. Logs the choice.
Route choose_route(Route usual, const ProductShape& shape, c10::ScalarType dtype,
                   c10::DeviceType device);

std::ostream& operator<<(std::ostream& out, Route route);

}  // namespace aten_ops::native
