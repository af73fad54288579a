#pragma once

#include "aten_ops/export.h"

namespace aten_ops {

/// Whether this build has the CUDA kernels. It says nothing about the machine's GPUs.
ATEN_OPS_API bool built_with_cuda();

}  // namespace aten_ops
