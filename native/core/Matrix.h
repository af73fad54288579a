#pragma once

#include <c10/macros/Macros.h>

#include <cstdint>

namespace aten_ops::native {

// In elements.
struct MatrixStrides {
  int64_t row;
  int64_t column;

  constexpr MatrixStrides transposed() const { return {column, row}; }
};

template <typename T>
struct Matrix {
  T* data;  // null for an absent operand
  MatrixStrides strides;

  C10_HOST_DEVICE T* at(int64_t row, int64_t column) const {
    return data + (row * strides.row + column * strides.column);
  }
  constexpr Matrix transposed() const { return {data, strides.transposed()}; }
};

// The elements of a 2-d tensor.
template <typename T, typename Tensor>
Matrix<const T> matrix_of(const Tensor& tensor) {
  return {static_cast<const T*>(tensor.const_data_ptr()), {tensor.stride(0), tensor.stride(1)}};
}

// Whether BLAS can take the last two dimensions as a row-major matrix.
template <typename Tensor>
bool has_dense_rows(const Tensor& tensor) {
  return (tensor.size(-1) == 1 || tensor.stride(-1) == 1) &&
         (tensor.size(-2) == 1 || tensor.stride(-2) >= tensor.size(-1));
}

}  // namespace aten_ops::native
