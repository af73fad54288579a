#pragma once

#include <c10/macros/Macros.h>

#include <algorithm>
#include <utility>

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

  C10_HOST_DEVICE int64_t load_index(int index, c10::ScalarType dtype) const {
    return dtype == c10::kLong ? *operand<const int64_t>(index) : *operand<const int32_t>(index);
  }

  // value(row), in each lane. The CPU's Lanes has these three members too, for a row in each lane.
  template <typename Value>
  C10_DEVICE auto gather(const Value& value) const {
    return value(*this);
  }

  // The same for a pair of a value, or an array of them, and an index in a slice. An index that
  // lies outside the part equals none of its indices, as no part is as long as INT32_MAX.
  template <typename Pair>
  C10_DEVICE auto gather_indexed(const Pair& pair) const {
    const auto [value, index] = pair(*this);
    return std::pair(value,
                     static_cast<int>(std::min(static_cast<uint64_t>(index), uint64_t{INT32_MAX})));
  }

  // use(row, values...), for each lane.
  template <typename Use, typename... Values>
  C10_DEVICE void scatter(const Use& use, const Values&... values) const {
    use(*this, values...);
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
