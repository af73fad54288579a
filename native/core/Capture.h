#pragma once

#include <c10/core/Device.h>

namespace aten_ops::native {

// Whether the current stream of `device` is being captured in a CUDA graph.
bool is_capturing(c10::Device device);

}  // namespace aten_ops::native
