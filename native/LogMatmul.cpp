#include "native/LogMatmul.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <limits>

#include "dispatch/Stubs.h"
#include "native/Checks.h"
#include "native/MatrixProducts.h"

namespace aten_ops::native {
namespace {

constexpr const char* kOp = "aten_ops::log_matmul";

c10::SymDimVector broadcast_batch_shape(const at::Tensor& a, const at::Tensor& b) {
  const int64_t rank = std::max(a.dim(), b.dim());
  const auto size = [](const at::Tensor& operand, int64_t dim) {
    return -dim <= operand.dim() ? operand.sym_size(dim) : c10::SymInt(1);
  };
  c10::SymDimVector shape;
  for (int64_t dim = -rank; dim < -2; ++dim) {
    const c10::SymInt in_a = size(a, dim);
    const c10::SymInt in_b = size(b, dim);
    if (TORCH_GUARD_OR_FALSE(in_a.sym_eq(1))) {
      shape.push_back(in_b);
      continue;
    }
    if (!TORCH_GUARD_OR_FALSE(in_b.sym_eq(1))) {
      TORCH_SYM_CHECK(in_a.sym_eq(in_b), kOp,
                      ": expected the batch dimensions of a and b to broadcast, but got shapes ",
                      a.sym_sizes(), " and ", b.sym_sizes());
    }
    shape.push_back(in_a);
  }
  return shape;
}

// A view of `matrices` with the batch dimensions of `out`.
at::Tensor expand_batch(const at::Tensor& matrices, const at::Tensor& out) {
  c10::DimVector shape(out.sizes());
  shape.end()[-2] = matrices.size(-2);
  shape.end()[-1] = matrices.size(-1);
  return matrices.expand(shape);
}

ProductShape::Strides matrix_strides(const at::Tensor& matrices) {
  return {matrices.stride(-2), matrices.stride(-1)};
}

}  // namespace

at::Tensor log_matmul_meta(const at::Tensor& a, const at::Tensor& b) {
  check_floating(kOp, "a", a.scalar_type());
  check_same_dtype_and_device(kOp, {"b", &b}, {"a", &a});
  TORCH_CHECK(a.dim() >= 1 && b.dim() >= 1, kOp,
              ": expected a and b to have at least 1 dimension, but got shapes ", a.sym_sizes(),
              " and ", b.sym_sizes());
  TORCH_SYM_CHECK(a.sym_size(-1).sym_eq(b.sym_size(b.dim() == 1 ? 0 : -2)), kOp,
                  ": expected b to have ", a.sym_size(-1),
                  " rows, one for each column of a, but got shapes ", a.sym_sizes(), " and ",
                  b.sym_sizes());
  c10::SymDimVector shape = broadcast_batch_shape(a, b);
  if (a.dim() > 1) {
    shape.push_back(a.sym_size(-2));
  }
  if (b.dim() > 1) {
    shape.push_back(b.sym_size(-1));
  }
  return at::empty_symint(shape, a.options());
}

at::Tensor log_matmul(const at::Tensor& a, const at::Tensor& b) {
  at::Tensor result = log_matmul_meta(a, b);
  if (result.numel() == 0 || a.size(-1) == 0) {
    return result.fill_(-std::numeric_limits<double>::infinity());
  }
  // A 1-D a is one row, and a 1-D b is one column.
  at::Tensor out = b.dim() == 1 ? result.unsqueeze(-1) : result;
  out = a.dim() == 1 ? out.unsqueeze(-2) : out;
  const at::Tensor left = expand_batch(a.dim() == 1 ? a.unsqueeze(0) : a, out);
  const at::Tensor right = expand_batch(b.dim() == 1 ? b.unsqueeze(1) : b, out);

  MatrixProducts products;
  products.shape = {.m = out.size(-2),
                    .k = left.size(-1),
                    .n = out.size(-1),
                    .out = matrix_strides(out),
                    .a = matrix_strides(left),
                    .b = matrix_strides(right)};
  for_each_batch({out, left, right}, out.sizes(), {out.dim() - 2, out.dim() - 1}, products,
                 [&] { at::native::aten_ops_log_matmul_stub(products.device.type(), products); });
  return result;
}

}  // namespace aten_ops::native
