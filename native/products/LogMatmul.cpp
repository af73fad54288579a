#include "native/products/LogMatmul.h"

#include <ATen/ops/empty.h>

#include "dispatch/ProductsStubs.h"
#include "native/core/Checks.h"
#include "native/core/Limits.h"
#include "native/products/LogMatmulMarginal.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_log_matmul_stub);
DEFINE_DISPATCH(aten_ops_log_matmul_backward_stub);
DEFINE_DISPATCH(aten_ops_log_matmul_tangent_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

// Those of `results` have the shape of the product.
void check_recorded(const char* op, const at::Tensor& a, const at::Tensor& b,
                    std::initializer_list<Argument> results) {
  check_opmath(op, "a", a.scalar_type());
  const c10::SymDimVector shape = check_product(op, a, b, /*min_rank=*/2);
  for (const Argument argument : results) {
    check_same_dtype_and_device(op, argument, {"a", &a});
    check_shape(op, argument, shape);
  }
}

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
  check_recorded("aten_ops::_log_matmul_backward", a, b,
                 {{"grad", &grad}, {"out", &out}, {"record", &record}});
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

at::Tensor log_matmul_tangent_meta(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out,
                                   const at::Tensor& record, const at::Tensor& tangent_a,
                                   const at::Tensor& tangent_b) {
  constexpr const char* kOp = "aten_ops::_log_matmul_tangent";
  check_recorded(kOp, a, b, {{"out", &out}, {"record", &record}});
  for (const auto& [tangent, operand] :
       {std::pair(Argument{"tangent_a", &tangent_a}, &a), {{"tangent_b", &tangent_b}, &b}}) {
    check_same_dtype_and_device(kOp, tangent, {"a", &a});
    check_shape(kOp, tangent, operand->sym_sizes());
  }
  return at::empty_symint(out.sym_sizes(), out.options());
}

at::Tensor log_matmul_tangent(const at::Tensor& a, const at::Tensor& b, const at::Tensor& out,
                              const at::Tensor& record, const at::Tensor& tangent_a,
                              const at::Tensor& tangent_b) {
  at::Tensor result = log_matmul_tangent_meta(a, b, out, record, tangent_a, tangent_b);
  // The kernel gives a thread whole sums, so it is not for a few long ones.
  constexpr int64_t kFewestOutputs = 1024;
  if (!a.is_cuda() || a.numel() == 0 || std::min(out.size(-2), out.size(-1)) < 16 ||
      out.numel() < kFewestOutputs) {
    return log_matmul_marginal(a, b, {}, tangent_a, {}, kOut)
        .add_(log_matmul_marginal(a, b, {}, {}, tangent_b, kOut));
  }
  run_tangent({out, a, b, record, result, tangent_a, tangent_b},
              [](const MatrixProducts& products) {
                at::native::aten_ops_log_matmul_tangent_stub(products.device.type(), products);
              });
  return result;
}

}  // namespace aten_ops::native
