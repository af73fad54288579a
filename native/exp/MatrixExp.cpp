#include "native/exp/MatrixExp.h"

#include <ATen/ops/empty.h>

#include "dispatch/ExpStubs.h"
#include "native/core/Checks.h"
#include "native/exp/Exponentials.h"
#include "native/exp/LargeExp.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_small_exp_stub);
DEFINE_DISPATCH(aten_ops_line_patterns_stub);
DEFINE_DISPATCH(aten_ops_mend_squarings_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

at::Tensor checked_result(const char* op, const at::Tensor& self) {
  check_inexact(op, "self", self.scalar_type());
  TORCH_CHECK(self.dim() >= 2, op, ": expected self to have shape (..., n, n), but got ",
              self.sym_sizes());
  TORCH_SYM_CHECK(self.sym_size(-1).sym_eq(self.sym_size(-2)), op,
                  ": expected self to have shape (..., n, n), but got ", self.sym_sizes());
  return at::empty_symint(self.sym_sizes(), self.options());
}

// `direction` may be undefined.
void compute(const at::Tensor& result, const at::Tensor& self, const at::Tensor& direction) {
  if (result.numel() == 0) {
    return;
  }
  // The CPU's small kernel takes as long for one matrix as for a vector of them.
  const int64_t side = self.size(-1);
  const bool leaves_lanes_idle = self.is_cpu() && side > 32 && self.numel() <= 4 * side * side;
  if (side > max_small_side(self.scalar_type()) || leaves_lanes_idle) {
    large_exp(result, self, direction);
    return;
  }
  const std::array<at::TensorBase, 3> operands{result, self, direction};
  Exponentials work;
  work.side = side;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].defined()) {
      work.strides[i] = {operands[i].stride(-2), operands[i].stride(-1)};
    }
  }
  for_each_batch(operands, self.sizes(), {self.dim() - 2, self.dim() - 1}, work,
                 [&] { at::native::aten_ops_small_exp_stub(work.device.type(), work); });
}

}  // namespace

at::Tensor matrix_exp_meta(const at::Tensor& self) {
  return checked_result("aten_ops::matrix_exp", self);
}

at::Tensor matrix_exp(const at::Tensor& self) {
  at::Tensor result = matrix_exp_meta(self);
  compute(result, self, {});
  return result;
}

at::Tensor matrix_exp_frechet_meta(const at::Tensor& self, const at::Tensor& direction) {
  constexpr const char* kOp = "aten_ops::_matrix_exp_frechet";
  check_same_dtype_and_device(kOp, {"direction", &direction}, {"self", &self});
  check_shape(kOp, {"direction", &direction}, self.sym_sizes());
  return checked_result(kOp, self);
}

at::Tensor matrix_exp_frechet(const at::Tensor& self, const at::Tensor& direction) {
  at::Tensor result = matrix_exp_frechet_meta(self, direction);
  compute(result, self, direction);
  return result;
}

}  // namespace aten_ops::native
