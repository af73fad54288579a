#include "native/combination/LinearCombination.h"
#include "registration/Define.h"
#include "registration/combination/BatchedForms.h"

namespace aten_ops {
namespace {

// Real coefficients of a complex input stay real.
void promote_to_wider(std::span<c10::IValue> arguments) {
  const at::Tensor input = arguments[0].toTensor();
  const at::Tensor coefficients = arguments[1].toTensor();
  const bool are_complex = input.is_complex() && coefficients.is_complex();
  if (are_complex ||
      (coefficients.is_floating_point() && (input.is_floating_point() || input.is_complex()))) {
    const at::ScalarType wider = c10::promoteTypes(input.scalar_type(), coefficients.scalar_type());
    arguments[0] = input.to(wider);
    arguments[1] = coefficients.to(are_complex ? wider : c10::toRealValueType(wider));
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  const Definition linear_combination = define(
      m, "linear_combination(Tensor input, Tensor coefficients) -> Tensor",
      native::linear_combination, native::linear_combination_meta, {.cast = promote_to_wider});
  define_batched_form(m, linear_combination, batched::linear_combination);

  const Definition inner_products = define(m, "_inner_products(Tensor a, Tensor b) -> Tensor",
                                           native::inner_products, native::inner_products_meta);
  define_batched_form(m, inner_products, batched::inner_products);
}

}  // namespace aten_ops
