#pragma once

#include <ATen/native/DispatchStub.h>
#include <c10/core/Device.h>

namespace aten_ops::native {

// Whether the current stream of `device` is being captured in a graph.
using IsCapturingKernel = bool(c10::Device device);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::IsCapturingKernel*, aten_ops_is_capturing_stub)

}  // namespace at::native
