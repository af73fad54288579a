#pragma once

#include <c10/macros/Macros.h>

#include "native/core/Batch.h"

namespace at {
class Tensor;
}

namespace aten_ops::native {

// The work of a row operator: a batch whose items are rows along one dimension. The operands are
// the output, then the inputs that have a value per element, then those that have a value per row.
struct Rows : Batch {
  int64_t length = 0;
  PerOperand<int64_t> steps{};  // from one element of a row to the next, in elements
};

// One row, as a kernel's functor sees it.
struct Row {
  PerOperand<char*> data;

  template <typename T>
  C10_HOST_DEVICE T* operand(int index) const {
    return reinterpret_cast<T*>(data[index]);
  }

  // Writes the result of a reduction. Its dtype is a run-time value, as that costs one branch a
  // row and saves a kernel per output type.
  template <typename opmath_t>
  C10_HOST_DEVICE void store_result(opmath_t value, c10::ScalarType dtype) const {
    if (dtype == c10::kHalf) {
      *operand<c10::Half>(0) = static_cast<float>(value);
    } else if (dtype == c10::kBFloat16) {
      *operand<c10::BFloat16>(0) = static_cast<float>(value);
    } else {
      *operand<opmath_t>(0) = value;
    }
  }

  C10_HOST_DEVICE int64_t load_index(int index, c10::ScalarType dtype) const {
    return dtype == c10::kLong ? *operand<const int64_t>(index) : *operand<const int32_t>(index);
  }
};

struct RowOperand {
  const at::Tensor* tensor;
  bool is_per_row;
};

inline RowOperand per_element(const at::Tensor& tensor) {
  return {&tensor, false};
}

// `tensor` has the input's shape without the rows' dimension, give or take dimensions of size 1.
// Or it has one element, which serves every row.
inline RowOperand per_row(const at::Tensor& tensor) {
  return {&tensor, true};
}

// Describes the rows along `dim` to `kernel`, in one call unless the tensors are huge. Operand 1
// gives the shape, and is not empty. The output is contiguous, and starts its own allocation. An
// operand with a value per row may be undefined.
void for_each_rows(c10::ArrayRef<RowOperand> operands, int64_t dim,
                   c10::function_ref<void(const Rows&)> kernel);

}  // namespace aten_ops::native
