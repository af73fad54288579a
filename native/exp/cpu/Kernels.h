#pragma once

#include "dispatch/ExpStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

SmallExpKernel small_exp;
RestoreTrianglesKernel restore_triangles;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
