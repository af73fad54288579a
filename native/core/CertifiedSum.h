#pragma once

#include <algorithm>
#include <limits>

#include "native/core/MatrixProducts.h"

// When a sum of products of shifted exponentials can be trusted, although some may have
// underflowed. docs/log_matmul.md derives the bound.
namespace aten_ops::native {

// Underflow costs a term less than 8 times the smallest normal number. From this sum on, all that
// together is under half a rounding error, in the forward sum and in the two of backward.
template <typename T>
T least_certified_sum(const ProductShape& shape) {
  using Limits = std::numeric_limits<T>;
  return static_cast<T>(std::max({shape.m, shape.k, shape.n})) *
         (32 * Limits::min() / Limits::epsilon());
}

}  // namespace aten_ops::native
