#include "native/core/Rows.h"

#include <ATen/core/Tensor.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <limits>

namespace aten_ops::native {
namespace {

bool is_small_and_contiguous(const RowOperand& operand) {
  const at::Tensor& tensor = *operand.tensor;
  return !tensor.defined() ||
         (tensor.is_contiguous() && tensor.nbytes() <= std::numeric_limits<int32_t>::max());
}

// Building a TensorIterator costs more than a small kernel, and contiguous tensors are simply
// (outer, length, inner).
Rows contiguous_rows(c10::ArrayRef<RowOperand> operands, int64_t dim) {
  const at::Tensor& input = *operands[1].tensor;
  Rows rows;
  rows.device = input.device();
  rows.length = 1;
  Batch::Dim inner;
  Batch::Dim outer;
  if (input.dim() > 0) {
    rows.length = input.size(dim);
    inner.size = c10::multiply_integers(input.sizes().slice(dim + 1));
    outer.size = c10::multiply_integers(input.sizes().slice(0, dim));
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    const at::Tensor& tensor = *operands[i].tensor;
    if (!tensor.defined()) {
      continue;
    }
    // Asking for a mutable pointer would copy a lazily cloned input.
    rows.data[i] = static_cast<char*>(i == 0 ? tensor.mutable_data_ptr()
                                             : const_cast<void*>(tensor.const_data_ptr()));
    rows.dtypes[i] = tensor.scalar_type();
    rows.steps[i] = operands[i].is_per_row ? 0 : inner.size;
    inner.strides[i] = operands[i].is_per_row && tensor.numel() == 1 ? 0 : tensor.element_size();
    outer.strides[i] = inner.strides[i] * inner.size * (operands[i].is_per_row ? 1 : rows.length);
  }
  if (inner.size > 1) {
    rows.dims.push_back(inner);
  }
  if (outer.size > 1 || rows.dims.empty()) {
    rows.dims.push_back(outer);
  }
  return rows;
}

}  // namespace

void for_each_rows(c10::ArrayRef<RowOperand> operands, int64_t dim,
                   c10::function_ref<void(const Rows&)> kernel) {
  if (std::ranges::all_of(operands, is_small_and_contiguous)) {
    kernel(contiguous_rows(operands, dim));
    return;
  }
  const c10::IntArrayRef shape = operands[1].tensor->sizes();
  c10::DimVector one_per_row(shape);
  one_per_row[dim] = 1;
  c10::SmallVector<at::TensorBase, kMaxOperands> tensors;
  Rows rows;
  rows.length = shape[dim];
  for (const auto& [tensor, is_per_row] : operands) {
    rows.steps[tensors.size()] = is_per_row ? 0 : tensor->stride(dim);
    if (!is_per_row || !tensor->defined()) {
      tensors.push_back(*tensor);
    } else if (tensor->numel() == 1) {
      tensors.push_back(tensor->squeeze().expand(one_per_row));
    } else {
      tensors.push_back(tensor->view(one_per_row));
    }
  }
  for_each_batch(tensors, shape, dim, rows, [&] { kernel(rows); });
}

}  // namespace aten_ops::native
