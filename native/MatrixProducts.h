#pragma once

#include "native/Batch.h"

namespace aten_ops::native {

// The sizes and the layout that every product of a batch shares: (m, k) times (k, n) gives (m, n).
struct ProductShape {
  // In elements.
  struct Strides {
    int64_t row;
    int64_t column;
  };

  int64_t m;
  int64_t k;
  int64_t n;
  Strides out;
  Strides a;
  Strides b;
};

// The work of a matrix operator: a batch whose operands are out, a and b. No size is 0.
struct MatrixProducts : Batch {
  ProductShape shape{};
};

}  // namespace aten_ops::native
