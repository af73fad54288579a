#pragma once

#include <c10/core/Device.h>

#include <string>

namespace aten_ops::native {

// Whether the current stream of `device` is being captured in a CUDA graph.
bool is_capturing(c10::Device device);

// Why our kernels cannot run on the GPU `device`, and the cure. It is empty if they can.
const std::string& missing_code(c10::Device device);

}  // namespace aten_ops::native
