#pragma once

#include <c10/core/ScalarType.h>

#include "native/core/Matrix.h"

namespace aten_ops::native {

// An operand as it lies in memory. Rare work reads it so, and has one form for all dtypes.
struct StoredMatrix {
  using Complex = c10::complex<double>;

  const void* data;
  MatrixStrides strides;
  c10::ScalarType dtype;

  C10_HOST_DEVICE Complex operator()(int64_t i, int64_t j) const {
    const int64_t at = i * strides.row + j * strides.column;
    return dtype == c10::kFloat          ? element<float>(at)
           : dtype == c10::kDouble       ? element<double>(at)
           : dtype == c10::kHalf         ? element<c10::Half>(at)
           : dtype == c10::kBFloat16     ? element<c10::BFloat16>(at)
           : dtype == c10::kComplexFloat ? element<c10::complex<float>>(at)
                                         : element<Complex>(at);
  }

 private:
  template <typename scalar_t>
  C10_HOST_DEVICE Complex element(int64_t at) const {
    return Complex(static_cast<const scalar_t*>(data)[at]);
  }
};

}  // namespace aten_ops::native
