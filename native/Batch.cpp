#include "native/Batch.h"

#include <ATen/TensorIterator.h>

namespace aten_ops::native {

int64_t Batch::count() const {
  int64_t items = 1;
  for (const Dim& dim : dims) {
    items *= dim.size;
  }
  return items;
}

PerOperand<char*> Batch::locate(int64_t item) const {
  PerOperand<char*> start = data;
  for (const Dim& dim : dims) {
    const int64_t index = item % dim.size;
    item /= dim.size;
    for (int operand = 0; operand < kMaxOperands; ++operand) {
      start[operand] += index * dim.strides[operand];
    }
  }
  return start;
}

namespace {

void describe(const at::TensorIteratorBase& iter, Batch& batch) {
  batch.device = iter.device();
  batch.dims.assign(std::max(iter.ndim(), 1), Batch::Dim{});
  for (int operand = 0; operand < iter.ntensors(); ++operand) {
    batch.data[operand] = static_cast<char*>(iter.data_ptr(operand));
    batch.dtypes[operand] = iter.dtype(operand);
    for (int dim = 0; dim < iter.ndim(); ++dim) {
      batch.dims[dim].size = iter.shape()[dim];
      batch.dims[dim].strides[operand] = iter.strides(operand)[dim];
    }
  }
}

}  // namespace

void for_each_batch(c10::ArrayRef<at::TensorBase> operands, c10::IntArrayRef shape,
                    c10::IntArrayRef item_dims, Batch& batch, c10::function_ref<void()> body) {
  at::TensorIteratorConfig config;
  config.set_check_mem_overlap(false).check_all_same_dtype(false).resize_outputs(false);
  config.declare_static_shape(shape, item_dims).add_output(operands[0]);
  for (const at::TensorBase& input : operands.slice(1)) {
    config.add_const_input(input);
  }
  const at::TensorIterator iter = config.build();
  if (iter.can_use_32bit_indexing()) {
    describe(iter, batch);
    body();
    return;
  }
  for (const at::TensorIteratorBase& piece : iter.with_32bit_indexing()) {
    describe(piece, batch);
    body();
  }
}

}  // namespace aten_ops::native
