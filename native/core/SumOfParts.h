#pragma once

#include "dispatch/Stub.h"

namespace at {
class Tensor;
}

namespace aten_ops::native {

// Sets the contiguous `result` to the sum of the parts that `produce` adds, over `divisor`.
void sum_of_parts(const at::Tensor& result, int64_t divisor,
                  c10::function_ref<void(AddParts)> produce);

// The same for parts that are at hand, stacked along the first dimension.
void add_up(const at::Tensor& result, const at::Tensor& parts, int64_t divisor);

}  // namespace aten_ops::native
