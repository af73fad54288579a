#pragma once

#include "dispatch/MatrixExpStubs.h"

namespace aten_ops::native::cuda {

SmallExpKernel small_exp;
RestoreTrianglesKernel restore_triangles;
IsCapturingKernel is_capturing;

}  // namespace aten_ops::native::cuda
