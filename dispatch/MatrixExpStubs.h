#pragma once

#include <ATen/native/DispatchStub.h>
#include <c10/core/Device.h>

namespace at {
class TensorBase;
}

namespace aten_ops::native {

struct Exponentials;

// For matrices up to max_small_side().
using SmallExpKernel = void(const Exponentials& work);
// Puts back what is known of each triangular matrix's exponential after `step` squarings. `x` and
// `a` are contiguous batches in the compute type, and `notes` holds an ExpNote for each.
using RestoreTrianglesKernel = void(const at::TensorBase& x, const at::TensorBase& a,
                                    const at::TensorBase& notes, int step);
// Whether the current stream of `device` is being captured in a graph.
using IsCapturingKernel = bool(c10::Device device);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::SmallExpKernel*, aten_ops_small_exp_stub)
DECLARE_DISPATCH(aten_ops::native::RestoreTrianglesKernel*, aten_ops_restore_triangles_stub)
DECLARE_DISPATCH(aten_ops::native::IsCapturingKernel*, aten_ops_is_capturing_stub)

}  // namespace at::native
