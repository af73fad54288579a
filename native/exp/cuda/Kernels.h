#pragma once

#include "dispatch/ExpStubs.h"

namespace aten_ops::native::cuda {

SmallExpKernel small_exp;
RestoreTrianglesKernel restore_triangles;

}  // namespace aten_ops::native::cuda
