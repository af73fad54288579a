#pragma once

#include <c10/core/Device.h>

#include <string>

namespace at {
class Tensor;
}

namespace aten_ops::native {

// Whether the current stream of `device` is being captured in a CUDA graph.
bool is_capturing(c10::Device device);

// A CPU tensor on `device`. The call does not wait for a GPU, and the tensor may change right
// after.
at::Tensor copy_without_waiting(const at::Tensor& tensor, c10::Device device);

// Why our kernels cannot run on the GPU `device`, and the cure. It is empty if they can.
const std::string& missing_code(c10::Device device);

}  // namespace aten_ops::native
