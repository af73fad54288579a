#pragma once

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

// result = left right, for CUDA matrices of one floating or complex dtype, none of them empty.
// `result` is contiguous. The others may have any strides, and may be conjugate views.
// No global setting affects the precision, and the error does not grow beyond that of 1536 terms.
void gemm(const at::Tensor& result, const at::Tensor& left, const at::Tensor& right);

// out = left right, or out += left right, for batches of matrices in a compute type, on either
// device. Those of `out` are contiguous, and the others have dense rows or columns. Neither a
// global setting nor the number of threads affects the result.
void batched_gemm(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right,
                  bool accumulates);

}  // namespace aten_ops::native
