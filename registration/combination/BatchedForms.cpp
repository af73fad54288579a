#include "registration/combination/BatchedForms.h"

namespace aten_ops::batched {
namespace {

// By member, slice and position in the slice.
at::Tensor as_matrices(const Members& members, std::string_view name) {
  return members.expanded(name, 0).unsqueeze(-1).flatten(2);
}

// Our kernels take one matrix. In 64 bits, no precision setting reaches bmm.
at::Tensor paired_products(const at::Tensor& left, const at::Tensor& right) {
  if (right.is_floating_point() || right.is_complex()) {
    const at::ScalarType wide = c10::promoteTypes(right.scalar_type(), at::kDouble);
    return left.to(wide).matmul(right.to(wide));
  }
  return left.to(at::kLong).unsqueeze(3).mul(right.to(at::kLong).unsqueeze(1)).sum(2);
}

}  // namespace

std::vector<at::Tensor> linear_combination(const Members& members) {
  return {paired_products(as_matrices(members, "coefficients"), as_matrices(members, "input"))};
}

std::vector<at::Tensor> inner_products(const Members& members) {
  return {paired_products(as_matrices(members, "a"), as_matrices(members, "b").mH())};
}

}  // namespace aten_ops::batched
