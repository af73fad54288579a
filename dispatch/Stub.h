#pragma once

#include <ATen/native/DispatchStub.h>
#include <c10/core/Device.h>
#include <c10/util/FunctionRef.h>

// What the headers of stubs share. Each family has one, and it is all that other families see of
// it. ATen's macros work only in at::native, so a prefix keeps our stubs' names clear of its own.
namespace at {
class TensorBase;
}

namespace aten_ops::native {

struct MatrixProducts;
struct Rows;

// Returns room for `count` more parts of a sum, which the caller must fill. They follow each other,
// and each has the elements of the sum, in its compute type.
using AddParts = c10::function_ref<void*(int64_t count)>;

}  // namespace aten_ops::native
