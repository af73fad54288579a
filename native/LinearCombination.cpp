#include "native/LinearCombination.h"

#include <ATen/ops/empty.h>

#include "dispatch/Stubs.h"
#include "native/Checks.h"
#include "native/Rows.h"

namespace aten_ops::native {

constexpr const char* kOp = "aten_ops::linear_combination";

at::Tensor linear_combination_meta(const at::Tensor& input, const at::Tensor& coefficients) {
  check_floating(kOp, "input", input.scalar_type());
  check_same_dtype_and_device(kOp, {"coefficients", &coefficients}, {"input", &input});
  TORCH_CHECK(input.dim() >= 1, kOp,
              ": expected input to have shape (n, ...), but got a 0-d tensor");
  TORCH_CHECK(coefficients.dim() == 2, kOp,
              ": expected coefficients to have shape (m, n), but got ", coefficients.sym_sizes());
  TORCH_SYM_CHECK(coefficients.sym_size(1).sym_eq(input.sym_size(0)), kOp,
                  ": expected coefficients to have ", input.sym_size(0),
                  " columns, one for each slice of input, but got shape ",
                  coefficients.sym_sizes());
  c10::SymDimVector shape(input.sym_sizes());
  shape[0] = coefficients.sym_size(0);
  return at::empty_symint(shape, input.options());
}

at::Tensor linear_combination(const at::Tensor& input, const at::Tensor& coefficients) {
  at::Tensor result = linear_combination_meta(input, coefficients);
  if (result.numel() == 0 || input.numel() == 0) {
    return result.zero_();
  }
  for_each_rows({per_element(result), per_element(input)}, 0, [&](const Rows& rows) {
    at::native::aten_ops_linear_combination_stub(rows.device.type(), rows, coefficients);
  });
  return result;
}

}  // namespace aten_ops::native
