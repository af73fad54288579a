#pragma once

#include "dispatch/ExpStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

SmallExpKernel small_exp;
LinePatternsKernel line_patterns;
MendSquaringsKernel mend_squarings;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
