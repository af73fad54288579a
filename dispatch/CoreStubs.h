#pragma once

#include <string>

#include "dispatch/Stub.h"

namespace aten_ops::native {

// Rows: sum / divisor (per row, in any floating dtype), float32 or float64 terms.
using RowSumKernel = void(const Rows& rows, int64_t divisor);

// out = a b, or out += a b, for a batch of matrices. `out` has dense rows, and the dtype of a and b
// or their compute type. They have dense rows or columns. On CUDA they may be complex, and with
// dense columns, conjugate views. `scales` is null, or points to a factor of the product, 0 and 1,
// in the compute type and on the device.
using GemmKernel = void(const at::TensorBase& out, const at::TensorBase& a, const at::TensorBase& b,
                        bool accumulates, const void* scales);

// CPU only. Rows: output, input. Each output row is `coefficients` times the input row.
using CombineSlicesKernel = void(const Rows& rows, const at::TensorBase& coefficients);

// Whether the current stream of `device` is being captured in a graph.
using IsCapturingKernel = bool(c10::Device device);

// CUDA only. Why our kernels cannot run on `device`, and the cure. It is empty if they can.
using MissingCodeKernel = const std::string&(c10::Device device);

}  // namespace aten_ops::native

namespace at::native {

DECLARE_DISPATCH(aten_ops::native::RowSumKernel*, aten_ops_row_sum_stub)
DECLARE_DISPATCH(aten_ops::native::GemmKernel*, aten_ops_gemm_stub)
DECLARE_DISPATCH(aten_ops::native::CombineSlicesKernel*, aten_ops_combine_slices_stub)
DECLARE_DISPATCH(aten_ops::native::IsCapturingKernel*, aten_ops_is_capturing_stub)
DECLARE_DISPATCH(aten_ops::native::MissingCodeKernel*, aten_ops_missing_code_stub)

}  // namespace at::native
