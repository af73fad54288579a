#pragma once

#include "dispatch/SamplingStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

SamplingKernel sample_rows;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
