#include "registration/combination/BatchedForms.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/complex.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include "registration/Differentiable.h"

namespace aten_ops::batched {
namespace {

// By member, slice and position in the slice.
at::Tensor as_matrices(const Members& members, std::string_view name) {
  return members.expanded(name, 0).unsqueeze(-1).flatten(2);
}

// Our kernels take one matrix, so this is bmm. In float64, autocast and TF32 do not reach it.
at::Tensor real_products(const at::Tensor& left, const at::Tensor& right) {
  return left.to(at::kDouble).matmul(right.to(at::kDouble));
}

// A complex bmm multiplies its result by 1 + 0i, which turns an infinity into NaN.
at::Tensor complex_products(const at::Tensor& left, const at::Tensor& right) {
  const at::Tensor re = at::real(right).to(at::kDouble);
  const at::Tensor im = at::imag(right).to(at::kDouble);
  if (!left.is_complex()) {
    return at::complex(real_products(left, re), real_products(left, im));
  }
  return at::complex(real_products(at::real(left), re) - real_products(at::imag(left), im),
                     real_products(at::real(left), im) + real_products(at::imag(left), re));
}

// CUDA has no integer bmm. So integers go in digits, whose sums of products are exact in float64.
at::Tensor integer_products(const at::Tensor& left, const at::Tensor& right) {
  const int64_t bits = 8 * static_cast<int64_t>(right.dtype().itemsize());
  const int64_t digit_bits = bits > 8 && left.sym_size(2) <= (1 << 21) ? 16 : 8;
  const auto digit = [&](const at::Tensor& integers, int64_t shift) {
    // In their own type, narrow integers have no bits to spare for the mask.
    const at::Tensor wide = integers.to(bits < 32 ? at::kInt : at::kLong);
    return wide.bitwise_right_shift(shift).bitwise_and((1 << digit_bits) - 1).to(at::kDouble);
  };
  at::Tensor sum;
  for (int64_t right_shift = 0; right_shift < bits; right_shift += digit_bits) {
    const at::Tensor right_digit = digit(right, right_shift);
    for (int64_t shift = right_shift; shift < bits; shift += digit_bits) {
      const at::Tensor products = real_products(digit(left, shift - right_shift), right_digit);
      sum = autograd::plus(sum, products.to(at::kLong).bitwise_left_shift(shift));
    }
  }
  return sum;
}

at::Tensor paired_products(const at::Tensor& left, const at::Tensor& right) {
  return right.is_floating_point() ? real_products(left, right)
         : right.is_complex()      ? complex_products(left, right)
                                   : integer_products(left, right);
}

}  // namespace

std::vector<at::Tensor> linear_combination(const Members& members) {
  return {paired_products(as_matrices(members, "coefficients"), as_matrices(members, "input"))};
}

std::vector<at::Tensor> inner_products(const Members& members) {
  return {paired_products(as_matrices(members, "a"), as_matrices(members, "b").mH())};
}

}  // namespace aten_ops::batched
