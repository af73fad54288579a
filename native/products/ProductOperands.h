#pragma once

#include <ATen/core/Tensor.h>

#include "native/core/MatrixProducts.h"

// From tensors under torch.matmul's shape rules to the work of a kernel.
namespace aten_ops::native {

using TensorPair = std::tuple<at::Tensor, at::Tensor>;

// Each throws unless the operands can be multiplied, and returns the shape of the result.
c10::SymDimVector check_product_sizes(const char* op, c10::SymIntArrayRef a, c10::SymIntArrayRef b,
                                      size_t min_rank);
c10::SymDimVector check_product(const char* op, const at::Tensor& a, const at::Tensor& b,
                                size_t min_rank = 1);

// Views in which a 1-D a is one row and a 1-D b one column, and the way to and from their product.
class Vectors {
 public:
  Vectors() = default;
  Vectors(const at::Tensor& a, const at::Tensor& b) : a_(a.dim() == 1), b_(b.dim() == 1) {}

  at::Tensor a(const at::Tensor& tensor) const { return a_ ? tensor.unsqueeze(0) : tensor; }
  at::Tensor b(const at::Tensor& tensor) const { return b_ ? tensor.unsqueeze(1) : tensor; }
  at::Tensor out(const at::Tensor& result) const;
  at::Tensor result(const at::Tensor& out) const;

  auto fields() { return std::tie(a_, b_); }

 private:
  bool a_ = false;
  bool b_ = false;
};

// Writes `out`, and `record` if it is defined. Nothing is empty.
void run_forward(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out,
                 const at::Tensor& record, ProductKernel kernel);

// Writes those of operands[kGradA] and operands[kGradB] that are defined. The sizes are those of a
// and b, which may be undefined, and have at least two dimensions.
void run_backward(PerOperand<at::Tensor, kProductOperands> operands, c10::IntArrayRef a_sizes,
                  c10::IntArrayRef b_sizes, ProductKernel kernel);

// Writes operands[kGrad] from all the others. Nothing is empty.
void run_tangent(const PerOperand<at::Tensor, kProductOperands>& operands, ProductKernel kernel);

// New tensors for the gradients that `wanted` names. The others are undefined.
TensorPair empty_gradients(c10::SymIntArrayRef a_sizes, c10::SymIntArrayRef b_sizes,
                           std::array<bool, 2> wanted, const at::TensorOptions& options);

}  // namespace aten_ops::native
