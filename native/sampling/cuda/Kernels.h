#pragma once

#include "dispatch/SamplingStubs.h"

namespace aten_ops::native::cuda {

SamplingKernel sample_rows;

}  // namespace aten_ops::native::cuda
