#include "native/core/Checks.h"

#include <algorithm>

#include "dispatch/Types.h"

namespace aten_ops::native {

void check_floating(const char* op, const char* name, at::ScalarType dtype) {
  // NotImplementedError is what stock operators raise for a dtype without a kernel.
  TORCH_CHECK_NOT_IMPLEMENTED(
      dtype == at::kFloat || dtype == at::kDouble || dtype == at::kHalf || dtype == at::kBFloat16,
      op, ": expected ", name, " to be Float, Double, Half or BFloat16, but got ", dtype);
}

void check_inexact(const char* op, const char* name, at::ScalarType dtype) {
  TORCH_CHECK_NOT_IMPLEMENTED(
      is_inexact(dtype), op, ": expected ", name,
      " to be Float, Double, Half, BFloat16, ComplexFloat or ComplexDouble, but got ", dtype);
}

void check_opmath(const char* op, const char* name, at::ScalarType dtype) {
  TORCH_CHECK_NOT_IMPLEMENTED(dtype == at::kFloat || dtype == at::kDouble, op, ": expected ", name,
                              " to be Float or Double, but got ", dtype);
}

void check_same_device(const char* op, Argument argument, Argument reference) {
  TORCH_CHECK(argument.tensor->device() == reference.tensor->device(), op, ": expected ",
              argument.name, " to be on the device of ", reference.name, ", ",
              reference.tensor->device(), ", but got ", argument.tensor->device());
}

void check_same_dtype_and_device(const char* op, Argument argument, Argument reference) {
  TORCH_CHECK(argument.tensor->scalar_type() == reference.tensor->scalar_type(), op, ": expected ",
              argument.name, " to have the dtype of ", reference.name, ", ",
              reference.tensor->scalar_type(), ", but got ", argument.tensor->scalar_type());
  check_same_device(op, argument, reference);
}

void check_shape(const char* op, Argument argument, c10::SymIntArrayRef shape) {
  const c10::SymIntArrayRef sizes = argument.tensor->sym_sizes();
  TORCH_SYM_CHECK(c10::sym_equals(sizes, shape), op, ": expected ", argument.name,
                  " to have shape ", shape, ", but got ", sizes);
}

void check_countable(const char* op, Argument argument) {
  constexpr int64_t kMostElements = int64_t{1} << 48;
  TORCH_CHECK(argument.tensor->sym_numel().maybe_as_int().value_or(0) <= kMostElements, op,
              ": expected ", argument.name, " to have at most 2^48 elements, but got shape ",
              argument.tensor->sym_sizes());
}

int64_t check_dim(const char* op, int64_t dim, const at::Tensor& self) {
  const int64_t rank = std::max<int64_t>(self.dim(), 1);
  TORCH_CHECK_INDEX(-rank <= dim && dim < rank, op, ": expected dim to be in [", -rank, ", ",
                    rank - 1, "], but got ", dim);
  return dim < 0 ? dim + rank : dim;
}

}  // namespace aten_ops::native
