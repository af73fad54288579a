#include "native/combination/LinearCombination.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/view_as_real.h>

#include "dispatch/CombinationStubs.h"
#include "dispatch/Types.h"
#include "native/combination/CombinationRoute.h"
#include "native/core/Checks.h"
#include "native/core/Gemm.h"
#include "native/core/Rows.h"
#include "native/core/SumOfParts.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_linear_combination_stub);
DEFINE_DISPATCH(aten_ops_inner_products_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

constexpr const char* kCombination = "aten_ops::linear_combination";
constexpr const char* kInnerProducts = "aten_ops::_inner_products";

// Copies a tensor whose slices cannot be viewed as rows.
at::Tensor as_matrix(const at::Tensor& tensor) {
  return tensor.reshape({tensor.size(0), -1});
}

// Route::Slices, into a contiguous `result`. Nothing is empty.
void combine_slices(const at::Tensor& result, const at::Tensor& coefficients,
                    const at::Tensor& input) {
  for_each_rows({per_element(result), per_element(input)}, 0, [&](const Rows& rows) {
    at::native::aten_ops_linear_combination_stub(rows.device.type(), rows, coefficients);
  });
}

// result = left right, for matrices. `right` may be a conjugate view.
void multiply(Route route, const at::Tensor& result, const at::Tensor& left,
              const at::Tensor& right) {
  switch (route) {
    case Route::Slices:
      combine_slices(result, left, right.resolve_conj());
      break;
    case Route::InnerProducts:
      sum_of_parts(result, 1, [&](AddParts add_parts) {
        at::native::aten_ops_inner_products_stub(result.device().type(), left,
                                                 right.mH().resolve_conj(), add_parts);
      });
      break;
    case Route::Gemm:
      gemm(result, left, right);
      break;
  }
}

}  // namespace

at::Tensor linear_combination_meta(const at::Tensor& input, const at::Tensor& coefficients) {
  const at::ScalarType dtype = input.scalar_type();
  TORCH_CHECK_NOT_IMPLEMENTED(is_inexact(dtype) || c10::isIntegralType(dtype, /*includeBool=*/true),
                              kCombination,
                              ": expected input to be Bool, an integer, Float, Double, Half, "
                              "BFloat16, ComplexFloat or ComplexDouble, but got ",
                              dtype);
  if (input.is_complex()) {
    TORCH_CHECK(c10::toRealValueType(coefficients.scalar_type()) == c10::toRealValueType(dtype),
                kCombination, ": expected coefficients to be ", dtype, " or ",
                c10::toRealValueType(dtype), ", but got ", coefficients.scalar_type());
    check_same_device(kCombination, {"coefficients", &coefficients}, {"input", &input});
  } else {
    check_same_dtype_and_device(kCombination, {"coefficients", &coefficients}, {"input", &input});
  }
  TORCH_CHECK(input.dim() >= 1, kCombination,
              ": expected input to have shape (n, ...), but got a 0-d tensor");
  TORCH_CHECK(coefficients.dim() == 2, kCombination,
              ": expected coefficients to have shape (m, n), but got ", coefficients.sym_sizes());
  TORCH_SYM_CHECK(coefficients.sym_size(1).sym_eq(input.sym_size(0)), kCombination,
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
  // Real coefficients scale the real and the imaginary parts apart.
  const bool is_mixed = input.scalar_type() != coefficients.scalar_type();
  const at::Tensor source = is_mixed ? at::view_as_real(input) : input;
  const at::Tensor target = is_mixed ? at::view_as_real(result) : result;
  const ProductShape shape{target.size(0), source.size(0), source.numel() / source.size(0)};
  const Route route =
      choose_route(Route::Slices, shape, source.scalar_type(), source.device().type());
  if (route == Route::Slices) {
    combine_slices(target, coefficients, source);
  } else {
    multiply(route, as_matrix(target), coefficients, as_matrix(source));
  }
  return result;
}

at::Tensor inner_products_meta(const at::Tensor& a, const at::Tensor& b) {
  check_inexact(kInnerProducts, "a", a.scalar_type());
  check_same_dtype_and_device(kInnerProducts, {"b", &b}, {"a", &a});
  TORCH_CHECK(a.dim() >= 1 && b.dim() >= 1, kInnerProducts,
              ": expected a and b to have shapes (m, ...) and (n, ...), but got a 0-d tensor");
  c10::SymDimVector shape(a.sym_sizes());
  shape[0] = b.sym_size(0);
  check_shape(kInnerProducts, {"b", &b}, shape);
  return at::empty_symint({a.sym_size(0), b.sym_size(0)}, a.options());
}

at::Tensor inner_products(const at::Tensor& a, const at::Tensor& b) {
  at::Tensor result = inner_products_meta(a, b);
  if (result.numel() == 0 || a.numel() == 0) {
    return result.zero_();
  }
  const ProductShape shape{a.size(0), a.numel() / a.size(0), b.size(0)};
  multiply(choose_route(Route::InnerProducts, shape, a.scalar_type(), a.device().type()), result,
           as_matrix(a), as_matrix(b).mH());
  return result;
}

}  // namespace aten_ops::native
