#include "native/core/Device.h"

#include <ATen/core/Tensor.h>

#include "dispatch/CoreStubs.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_is_capturing_stub);
DEFINE_DISPATCH(aten_ops_missing_code_stub);
}  // namespace at::native

namespace aten_ops::native {

bool is_capturing(c10::Device device) {
  return at::native::aten_ops_is_capturing_stub(device.type(), device);
}

at::Tensor copy_without_waiting(const at::Tensor& tensor, c10::Device device) {
  // A clone is not pinned, so the driver has read it when the call returns.
  return device.is_cpu() ? tensor
                         : tensor.clone().to(device, tensor.scalar_type(), /*non_blocking=*/true);
}

const std::string& missing_code(c10::Device device) {
  return at::native::aten_ops_missing_code_stub(device.type(), device);
}

}  // namespace aten_ops::native
