#pragma once

#include "dispatch/ExpStubs.h"

namespace aten_ops::native::cuda {

SmallExpKernel small_exp;
LinePatternsKernel line_patterns;
MendSquaringsKernel mend_squarings;

}  // namespace aten_ops::native::cuda
