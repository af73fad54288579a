#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>
#include <c10/util/ArrayRef.h>
#include <c10/util/FunctionRef.h>
#include <c10/util/SmallVector.h>

#include <array>
#include <cstdint>

namespace at {
class TensorBase;
}

namespace aten_ops::native {

inline constexpr int kMaxOperands = 5;      // of a row operator
inline constexpr int kProductOperands = 7;  // of a matrix product, with its gradients

template <typename T, int Operands = kMaxOperands>
using PerOperand = std::array<T, Operands>;

// Where each item (a row or a matrix) of an operator's operands starts. Operand 0 is the output.
// Item indices and byte offsets fit 31 bits; offsets inside an item need not.
template <int Operands>
struct BatchOf {
  struct Dim {
    int64_t size = 1;
    PerOperand<int64_t, Operands> strides{};  // in bytes
  };

  c10::Device device = c10::kCPU;
  PerOperand<char*, Operands> data{};  // null for an absent operand
  PerOperand<c10::ScalarType, Operands> dtypes{};
  c10::SmallVector<Dim, 4> dims;  // fastest first; kernels are handed at least one

  int64_t count() const;
  PerOperand<char*, Operands> locate(int64_t item) const;
};

using Batch = BatchOf<kMaxOperands>;

// Walks the dimensions of `shape` other than `item_dims` with a TensorIterator, which orders and
// merges them, and cuts a huge problem into pieces. Sets `batch` to each piece, and calls `body`.
// Operands have the rank of `shape`. Any may be undefined.
template <int Operands>
void for_each_batch(c10::ArrayRef<at::TensorBase> operands, c10::IntArrayRef shape,
                    c10::IntArrayRef item_dims, BatchOf<Operands>& batch,
                    c10::function_ref<void()> body);

}  // namespace aten_ops::native
