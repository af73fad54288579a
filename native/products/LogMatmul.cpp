#include "native/products/LogMatmul.h"

#include <ATen/ops/empty.h>

#include "dispatch/ProductsStubs.h"
#include "native/core/Checks.h"
#include "native/core/Limits.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_log_matmul_stub);
DEFINE_DISPATCH(aten_ops_log_matmul_backward_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

void compute(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out,
             const at::Tensor& record, bool is_direct_only) {
  if (out.numel() == 0 || a.size(-1) == 0) {
    out.fill_(-kInfinity<double>);
    if (record.defined()) {
      record.zero_();
    }
    return;
  }
  run_forward(a, b, out, record, [&](const MatrixProducts& products) {
    at::native::aten_ops_log_matmul_stub(products.device.type(), products, is_direct_only);
  });
}

}  // namespace

at::Tensor log_matmul_meta(const at::Tensor& a, const at::Tensor& b) {
  return at::empty_symint(check_product("aten_ops::log_matmul", a, b), a.options());
}

at::Tensor log_matmul(const at::Tensor& a, const at::Tensor& b) {
  at::Tensor out = log_matmul_meta(a, b);
  compute(a, b, out, {}, /*is_direct_only=*/false);
  return out;
}

at::Tensor log_matmul_direct(const at::Tensor& a, const at::Tensor& b) {
  at::Tensor out = log_matmul_meta(a, b);
  compute(a, b, out, {}, /*is_direct_only=*/true);
  return out;
}

TensorPair log_matmul_forward_meta(const at::Tensor& a, const at::Tensor& b) {
  constexpr const char* kOp = "aten_ops::_log_matmul_forward";
  check_opmath(kOp, "a", a.scalar_type());
  const c10::SymDimVector shape = check_product(kOp, a, b, /*min_rank=*/2);
  return {at::empty_symint(shape, a.options()), at::empty_symint(shape, a.options())};
}

TensorPair log_matmul_forward(const at::Tensor& a, const at::Tensor& b) {
  auto [out, record] = log_matmul_forward_meta(a, b);
  compute(a, b, out, record, /*is_direct_only=*/false);
  return {out, record};
}

TensorPair log_matmul_backward_meta(const at::Tensor& grad, const at::Tensor& a,
                                    const at::Tensor& b, const at::Tensor& out,
                                    const at::Tensor& record, std::array<bool, 2> wanted) {
  constexpr const char* kOp = "aten_ops::_log_matmul_backward";
  check_opmath(kOp, "a", a.scalar_type());
  const c10::SymDimVector shape = check_product(kOp, a, b, /*min_rank=*/2);
  for (const Argument argument : {Argument{"grad", &grad}, {"out", &out}, {"record", &record}}) {
    check_same_dtype_and_device(kOp, argument, {"a", &a});
    check_shape(kOp, argument, shape);
  }
  return empty_gradients(a.sym_sizes(), b.sym_sizes(), wanted, a.options());
}

TensorPair log_matmul_backward(const at::Tensor& grad, const at::Tensor& a, const at::Tensor& b,
                               const at::Tensor& out, const at::Tensor& record,
                               std::array<bool, 2> wanted) {
  auto [grad_a, grad_b] = log_matmul_backward_meta(grad, a, b, out, record, wanted);
  run_backward({out, a, b, record, grad, grad_a, grad_b}, a.sizes(), b.sizes(),
               [](const MatrixProducts& products) {
                 at::native::aten_ops_log_matmul_backward_stub(products.device.type(), products);
               });
  return {grad_a, grad_b};
}

}  // namespace aten_ops::native
