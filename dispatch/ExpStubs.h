#pragma once

#include "dispatch/Stub.h"

namespace aten_ops::native {

struct Exponentials;

// For matrices up to max_small_side().
using SmallExpKernel = void(const Exponentials& work);

// Puts back what is known of each triangular matrix's exponential after `step` squarings. `x` and
// `a` are contiguous batches in the compute type, and `scalings` holds an ExpScaling for each.
using RestoreTrianglesKernel = void(const at::TensorBase& x, const at::TensorBase& a,
                                    const at::TensorBase& scalings, int step);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::SmallExpKernel*, aten_ops_small_exp_stub)
DECLARE_DISPATCH(aten_ops::native::RestoreTrianglesKernel*, aten_ops_restore_triangles_stub)

}  // namespace at::native
