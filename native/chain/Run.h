#pragma once

#include <ATen/core/Tensor.h>

#include "dispatch/ChainStubs.h"
#include "native/chain/Operands.h"
#include "native/chain/Work.h"

// What the host does for more than one of the chain operators.
namespace aten_ops::native::chain {

template <typename Stage>
void run(const Operands& operands, const Stage& stage) {
  if (stage.lines() > 0) {
    at::native::aten_ops_chain_stage_stub(operands.device().type(), operands.device(),
                                          AnyStage{stage});
  }
}

// The matrix product of jets, whose parts lie along the first dimension of float64 tensors. Each
// part is a batch of matrices, and those of `out` are contiguous.
void multiply_jets(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right);

// A step's product in each semiring. Only that of MaxPlus sets `indices`, to those of the best
// terms.
template <int Order>
void multiply(SumProduct<Order> /*semiring*/, const at::Tensor& out, const at::Tensor& /*indices*/,
              const at::Tensor& left, const at::Tensor& right) {
  multiply_jets(out, left, right);
}

void multiply(MaxPlus semiring, const at::Tensor& out, const at::Tensor& indices,
              const at::Tensor& left, const at::Tensor& right);

// For a batch that has rows.
CountedRows counted_rows(const Operands& operands, const ChainPlan& plan);

}  // namespace aten_ops::native::chain
