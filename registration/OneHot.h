#pragma once

#include <ATen/TensorOperators.h>

namespace aten_ops::autograd {

// In the shape of `logits`: whether an entry's place along `dim` is its row's `index`. Unlike
// gather and scatter, a mask has repeatable gradients.
inline at::Tensor one_hot(const at::Tensor& index, const at::Tensor& logits, int64_t dim) {
  c10::SymDimVector shape(logits.dim(), 1);
  shape[dim] = logits.sym_size(dim);
  // Not arange, which would give a plain tensor beside a DTensor.
  return index.unsqueeze(dim) == index.new_ones_symint(shape).cumsum(dim) - 1;
}

}  // namespace aten_ops::autograd
