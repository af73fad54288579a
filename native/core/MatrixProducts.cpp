#include "native/core/MatrixProducts.h"

#include <ATen/core/Tensor.h>

namespace aten_ops::native {

MatrixProducts MatrixProducts::transposed() const {
  const auto exchange_sides = [](auto per_operand) {
    std::swap(per_operand[kA], per_operand[kB]);
    std::swap(per_operand[kGradA], per_operand[kGradB]);
    return per_operand;
  };
  MatrixProducts result;
  result.device = device;
  result.data = exchange_sides(data);
  result.dtypes = exchange_sides(dtypes);
  for (const Dim& dim : dims) {
    result.dims.push_back({dim.size, exchange_sides(dim.strides)});
  }
  result.whole_count = whole_count;
  result.shape = shape.transposed();
  result.strides = exchange_sides(strides);
  for (MatrixStrides& each : result.strides) {
    each = each.transposed();
  }
  return result;
}

void MatrixProducts::for_each_gradient(c10::function_ref<void(const MatrixProducts&)> body) const {
  if (has(kGradA)) {
    body(*this);
  }
  if (has(kGradB)) {
    body(transposed());
  }
}

void for_each_products(const PerOperand<at::Tensor, kProductOperands>& operands, int64_t k,
                       ProductKernel kernel) {
  const at::Tensor& out = operands[kOut];
  MatrixProducts products;
  products.shape = {out.size(-2), k, out.size(-1)};
  products.whole_count = out.numel() / out.size(-2) / out.size(-1);
  PerOperand<at::TensorBase, kProductOperands> tensors;
  for (int i = 0; i < kProductOperands; ++i) {
    if (operands[i].defined()) {
      tensors[i] = operands[i];
      products.strides[i] = {operands[i].stride(-2), operands[i].stride(-1)};
    }
  }
  for_each_batch(tensors, out.sizes(), {out.dim() - 2, out.dim() - 1}, products,
                 [&] { kernel(products); });
}

std::ostream& operator<<(std::ostream& out, const ProductShape& shape) {
  return out << shape.m << " x " << shape.k << " x " << shape.n;
}

}  // namespace aten_ops::native
