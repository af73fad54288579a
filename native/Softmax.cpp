#include "native/Softmax.h"

#include <ATen/ops/empty.h>

#include "dispatch/Stubs.h"
#include "native/Checks.h"
#include "native/Rows.h"

namespace aten_ops::native {

constexpr const char* kOp = "aten_ops::softmax";

at::Tensor softmax_meta(const at::Tensor& self, std::optional<int64_t> dim,
                        std::optional<at::ScalarType> dtype) {
  if (dim) {
    check_dim(kOp, *dim, self);
  }
  const at::ScalarType result_type = dtype.value_or(self.scalar_type());
  check_floating(kOp, dtype ? "dtype" : "self", result_type);
  return at::empty_symint(self.sym_sizes(), self.options().dtype(result_type));
}

at::Tensor softmax(const at::Tensor& self, std::optional<int64_t> dim,
                   std::optional<at::ScalarType> dtype) {
  at::Tensor result = softmax_meta(self, dim, dtype);
  if (result.numel() == 0) {
    return result;
  }
  const at::Tensor input = self.to(result.scalar_type());
  const auto kernel = [](const Rows& rows) {
    at::native::aten_ops_softmax_stub(rows.device.type(), rows);
  };
  if (dim) {
    for_each_rows({per_element(result), per_element(input)}, check_dim(kOp, *dim, self), kernel);
  } else {
    for_each_rows({per_element(result.view(-1)), per_element(input.reshape(-1))}, 0, kernel);
  }
  return result;
}

}  // namespace aten_ops::native
