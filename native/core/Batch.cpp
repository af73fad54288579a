#include "native/core/Batch.h"

#include <ATen/TensorIterator.h>

namespace aten_ops::native {

template <int Operands>
int64_t BatchOf<Operands>::count() const {
  int64_t items = 1;
  for (const Dim& dim : dims) {
    items *= dim.size;
  }
  return items;
}

template <int Operands>
PerOperand<char*, Operands> BatchOf<Operands>::locate(int64_t item) const {
  PerOperand<char*, Operands> start = data;
  for (const Dim& dim : dims) {
    const int64_t index = item % dim.size;
    item /= dim.size;
    for (int operand = 0; operand < Operands; ++operand) {
      start[operand] += index * dim.strides[operand];
    }
  }
  return start;
}

template <int Operands>
void for_each_batch(c10::ArrayRef<at::TensorBase> operands, c10::IntArrayRef shape,
                    c10::IntArrayRef item_dims, BatchOf<Operands>& batch,
                    c10::function_ref<void()> body) {
  const auto run = [&](const at::TensorIteratorBase& piece) {
    batch.device = piece.device();
    batch.dims.assign(std::max(piece.ndim(), 1), {});
    for (int operand = 0, present = 0; operand < std::ssize(operands); ++operand) {
      if (!operands[operand].defined()) {
        continue;
      }
      batch.data[operand] = static_cast<char*>(piece.data_ptr(present));
      batch.dtypes[operand] = piece.dtype(present);
      for (int dim = 0; dim < piece.ndim(); ++dim) {
        batch.dims[dim].size = piece.shape()[dim];
        batch.dims[dim].strides[operand] = piece.strides(present)[dim];
      }
      ++present;
    }
    body();
  };

  at::TensorIteratorConfig config;
  config.set_check_mem_overlap(false).check_all_same_dtype(false).resize_outputs(false);
  config.declare_static_shape(shape, item_dims);
  if (operands[0].defined()) {
    config.add_output(operands[0]);
  }
  for (const at::TensorBase& input : operands.slice(1)) {
    if (input.defined()) {
      config.add_const_input(input);
    }
  }
  const at::TensorIterator iter = config.build();
  if (iter.can_use_32bit_indexing()) {
    run(iter);
    return;
  }
  for (const at::TensorIteratorBase& piece : iter.with_32bit_indexing()) {
    run(piece);
  }
}

template struct BatchOf<kMaxOperands>;
template struct BatchOf<kProductOperands>;
template void for_each_batch(c10::ArrayRef<at::TensorBase>, c10::IntArrayRef, c10::IntArrayRef,
                             BatchOf<kMaxOperands>&, c10::function_ref<void()>);
template void for_each_batch(c10::ArrayRef<at::TensorBase>, c10::IntArrayRef, c10::IntArrayRef,
                             BatchOf<kProductOperands>&, c10::function_ref<void()>);

}  // namespace aten_ops::native
