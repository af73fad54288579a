#pragma once

#include <c10/macros/Macros.h>

#include <ostream>

#include "native/core/Batch.h"
#include "native/core/Matrix.h"

namespace at {
class Tensor;
}

// The work of a matrix product in any semiring, as its kernels are handed it.
namespace aten_ops::native {

enum ProductOperand : uint8_t {
  kOut,
  kA,
  kB,
  kRecord,  // what backward needs of each output: its sum, or its best k
  kGrad,
  kGradA,
  kGradB,
};

// (m, k) times (k, n) gives (m, n). No size is 0.
struct ProductShape {
  int64_t m;
  int64_t k;
  int64_t n;

  // The product whose output has the shape of a, and whose sums are those of a's gradient.
  constexpr ProductShape of_gradient() const { return {m, n, k}; }
  constexpr ProductShape transposed() const { return {n, k, m}; }

  // Terms for each element that is read or written. The transposed product gets the same bits.
  constexpr double intensity() const {
    return 1 /
           (1 / static_cast<double>(m) + 1 / static_cast<double>(n) + 1 / static_cast<double>(k));
  }
};

std::ostream& operator<<(std::ostream& out, const ProductShape& shape);

// One item of a batch.
struct Product {
  ProductShape shape;
  PerOperand<MatrixStrides, kProductOperands> strides;
  PerOperand<char*, kProductOperands> data;

  template <typename T>
  C10_HOST_DEVICE Matrix<T> matrix(ProductOperand operand) const {
    return {reinterpret_cast<T*>(data[operand]), strides[operand]};
  }
};

struct MatrixProducts : BatchOf<kProductOperands> {
  ProductShape shape{};
  PerOperand<MatrixStrides, kProductOperands> strides{};
  int64_t whole_count = 0;  // of all the pieces that the batch is cut into

  bool has(ProductOperand operand) const { return data[operand] != nullptr; }
  Product operator[](int64_t item) const { return {shape, strides, locate(item)}; }

  // The same work as out^T = b^T a^T. The gradient of its a is that of this one's b.
  MatrixProducts transposed() const;

  // Calls `body` with each form of the work whose kGradA is wanted.
  void for_each_gradient(c10::function_ref<void(const MatrixProducts&)> body) const;
};

using ProductKernel = c10::function_ref<void(const MatrixProducts&)>;

// Describes products with `k` terms to `kernel`, in one call unless the tensors are huge. The
// operands are not empty, and have the same batch dimensions. All but kOut may be undefined.
void for_each_products(const PerOperand<at::Tensor, kProductOperands>& operands, int64_t k,
                       ProductKernel kernel);

}  // namespace aten_ops::native
