#pragma once

#include <ATen/core/TensorBase.h>

namespace aten_ops::native {

// The (m, n) matrix of a linear combination, as its kernels read it.
template <typename scalar_t>
struct Coefficients {
  const scalar_t* data;
  int64_t m;
  int64_t n;
  int64_t row_stride;
  int64_t column_stride;

  explicit Coefficients(const at::TensorBase& matrix)
      : data(matrix.const_data_ptr<scalar_t>()),
        m(matrix.size(0)),
        n(matrix.size(1)),
        row_stride(matrix.stride(0)),
        column_stride(matrix.stride(1)) {}

  C10_HOST_DEVICE const scalar_t* at(int64_t i, int64_t j) const {
    return data + i * row_stride + j * column_stride;
  }
};

}  // namespace aten_ops::native
