#pragma once

#include <ATen/core/TensorBase.h>

namespace aten_ops::native {

// Kernels get a null pointer for a tensor that is not given.
inline const void* data_or_null(const at::TensorBase& tensor) {
  return tensor.defined() ? tensor.const_data_ptr() : nullptr;
}

}  // namespace aten_ops::native
