#include "native/products/MaxMatmul.h"

#include <ATen/ops/empty.h>

#include "dispatch/ProductsStubs.h"
#include "native/core/Checks.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_max_matmul_stub);
DEFINE_DISPATCH(aten_ops_max_matmul_backward_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

void check_depth(const char* op, c10::SymIntArrayRef a_sizes) {
  TORCH_SYM_CHECK(a_sizes.back().sym_gt(0), op,
                  ": expected a to have at least 1 column to take the maximum over, but got shape ",
                  a_sizes);
}

c10::SymDimVector resolved(c10::SymIntArrayRef sizes, const at::Tensor& grad) {
  c10::SymDimVector result(sizes);
  for (int64_t dim = -std::min(std::ssize(sizes), grad.dim()); dim < 0; ++dim) {
    if (result.end()[dim].maybe_as_int() == kAsInGrad) {
      result.end()[dim] = grad.sym_size(dim);
    }
  }
  return result;
}

}  // namespace

TensorPair max_matmul_meta(const at::Tensor& a, const at::Tensor& b) {
  constexpr const char* kOp = "aten_ops::max_matmul";
  const c10::SymDimVector shape = check_product(kOp, a, b);
  check_depth(kOp, a.sym_sizes());
  return {at::empty_symint(shape, a.options()),
          at::empty_symint(shape, a.options().dtype(at::kLong))};
}

TensorPair max_matmul(const at::Tensor& a, const at::Tensor& b) {
  auto [values, indices] = max_matmul_meta(a, b);
  if (values.numel() != 0) {
    run_forward(a, b, values, indices, [](const MatrixProducts& products) {
      at::native::aten_ops_max_matmul_stub(products.device.type(), products);
    });
  }
  return {values, indices};
}

TensorPair max_matmul_backward_meta(const at::Tensor& grad, const at::Tensor& indices,
                                    c10::SymIntArrayRef a, c10::SymIntArrayRef b,
                                    std::array<bool, 2> wanted) {
  constexpr const char* kOp = "aten_ops::_max_matmul_backward";
  check_opmath(kOp, "grad", grad.scalar_type());
  TORCH_CHECK(indices.scalar_type() == at::kLong, kOp, ": expected indices to be Long, but got ",
              indices.scalar_type());
  check_same_device(kOp, {"indices", &indices}, {"grad", &grad});
  const c10::SymDimVector a_sizes = resolved(a, grad);
  const c10::SymDimVector b_sizes = resolved(b, grad);
  const c10::SymDimVector shape = check_product_sizes(kOp, a_sizes, b_sizes, /*min_rank=*/2);
  check_depth(kOp, a_sizes);
  check_shape(kOp, {"grad", &grad}, shape);
  check_shape(kOp, {"indices", &indices}, shape);
  return empty_gradients(a_sizes, b_sizes, wanted, grad.options());
}

TensorPair max_matmul_backward(const at::Tensor& grad, const at::Tensor& indices,
                               c10::SymIntArrayRef a, c10::SymIntArrayRef b,
                               std::array<bool, 2> wanted) {
  auto [grad_a, grad_b] = max_matmul_backward_meta(grad, indices, a, b, wanted);
  const c10::SymDimVector a_sizes = resolved(a, grad);
  const c10::SymDimVector b_sizes = resolved(b, grad);
  // The values are not needed, and the gradient has their shape.
  run_backward({grad, {}, {}, indices, grad, grad_a, grad_b}, C10_AS_INTARRAYREF_SLOW(a_sizes),
               C10_AS_INTARRAYREF_SLOW(b_sizes), [](const MatrixProducts& products) {
                 at::native::aten_ops_max_matmul_backward_stub(products.device.type(), products);
               });
  return {grad_a, grad_b};
}

}  // namespace aten_ops::native
