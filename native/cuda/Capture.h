#pragma once

#include "dispatch/CaptureStub.h"

namespace aten_ops::native::cuda {

IsCapturingKernel is_capturing;

}  // namespace aten_ops::native::cuda
