#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace at {
class Tensor;
}

namespace aten_ops::native {

// Returns room for `count` more parts of a sum, which the caller must fill. They follow each other,
// and each has the elements of the sum, in its compute type.
using AddParts = c10::function_ref<void*(int64_t count)>;

// Sets the contiguous `result` to the sum of the parts that `produce` adds, over `divisor`.
void sum_of_parts(const at::Tensor& result, int64_t divisor,
                  c10::function_ref<void(AddParts)> produce);

// The same for parts that are at hand, stacked along the first dimension.
void add_up(const at::Tensor& result, const at::Tensor& parts, int64_t divisor);

}  // namespace aten_ops::native
