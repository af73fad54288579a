#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

// Rows: output, input. Each output row is `coefficients` times the input row.
using LinearCombinationKernel = void(const Rows& rows, const at::TensorBase& coefficients);

// a (m, k) times the conjugate transpose of b (n, k), in parts along k. Neither is an integer.
using InnerProductsKernel = void(const at::TensorBase& a, const at::TensorBase& b,
                                 AddParts add_parts);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::LinearCombinationKernel*, aten_ops_linear_combination_stub)
DECLARE_DISPATCH(aten_ops::native::InnerProductsKernel*, aten_ops_inner_products_stub)

}  // namespace at::native
