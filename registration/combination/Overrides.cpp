#include "registration/Overrides.h"

#include "native/combination/LinearCombination.h"

namespace aten_ops::overrides {
namespace {

// Stock checks neither the dtype nor the shape of the coefficients, so those errors are ours.
Outcome compute_linear_combination(const at::Tensor& input, const at::Tensor& coefficients) {
  const at::ScalarType dtype = input.scalar_type();
  const bool has_stock_kernel =
      native::is_inexact(dtype) ||
      (c10::isIntegralType(dtype, /*includeBool=*/true) && !c10::isBarebonesUnsignedType(dtype));
  if (!has_stock_kernel || !is_plain(input) || !is_plain(coefficients) || input.dim() == 0 ||
      input.numel() == 0 || coefficients.dim() < 2 || coefficients.device() != input.device()) {
    return std::nullopt;
  }
  return native::linear_combination(input, coefficients);
}

const Table table{entry<compute_linear_combination>("_compute_linear_combination")};

}  // namespace
}  // namespace aten_ops::overrides
