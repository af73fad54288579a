#include "native/softmax/Softmax.h"

#include <ATen/ops/empty.h>

#include "dispatch/SoftmaxStubs.h"
#include "dispatch/Types.h"
#include "native/core/Checks.h"
#include "native/core/Rows.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_softmax_stub);
DEFINE_DISPATCH(aten_ops_softmax_backward_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

// The rows along `dim`, or the whole tensors as one row. The first tensor is the output.
template <typename... Tensors>
void for_each_rows_along(std::optional<int64_t> dim, c10::function_ref<void(const Rows&)> kernel,
                         const at::Tensor& output, const Tensors&... inputs) {
  if (dim) {
    for_each_rows({per_element(output), per_element(inputs)...},
                  c10::maybe_wrap_dim(*dim, output.dim()), kernel);
  } else {
    for_each_rows({per_element(output.view(-1)), per_element(inputs.reshape(-1))...}, 0, kernel);
  }
}

// A gradient that is expanded along the last dim would have CUDA load single elements of both
// inputs. With many of 16 bits, that takes longer than to write it out.
bool repays_copy(const at::Tensor& grad, std::optional<int64_t> dim) {
  constexpr int64_t kManyElements = 1 << 20;
  return grad.is_cuda() && grad.element_size() == 2 && grad.numel() > kManyElements && dim &&
         (*dim == -1 || *dim == grad.dim() - 1) && grad.stride(-1) == 0;
}

}  // namespace

template <bool IsLog>
at::Tensor Softmax<IsLog>::forward_meta(const at::Tensor& self, std::optional<int64_t> dim,
                                        std::optional<at::ScalarType> dtype) {
  if (dim) {
    check_dim(kOp, *dim, self);
  }
  const at::ScalarType result_type = dtype.value_or(self.scalar_type());
  // As in stock, an empty tensor may have any dtype.
  if (!TORCH_GUARD_OR_FALSE(self.sym_numel().sym_eq(0))) {
    check_floating(kOp, dtype ? "dtype" : "self", result_type);
  }
  return at::empty_symint(self.sym_sizes(), self.options().dtype(result_type));
}

template <bool IsLog>
at::Tensor Softmax<IsLog>::forward(const at::Tensor& self, std::optional<int64_t> dim,
                                   std::optional<at::ScalarType> dtype) {
  at::Tensor result = forward_meta(self, dim, dtype);
  if (result.numel() == 0) {
    return result;
  }
  const auto kernel = [](const Rows& rows) {
    at::native::aten_ops_softmax_stub(rows.device.type(), rows, IsLog);
  };
  if (is_same_or_opmath(self.scalar_type(), result.scalar_type())) {
    for_each_rows_along(dim, kernel, result, self);
  } else {
    for_each_rows_along(dim, kernel, result, self.to(result.scalar_type()));
  }
  return result;
}

template <bool IsLog>
at::Tensor Softmax<IsLog>::backward_meta(const at::Tensor& grad, const at::Tensor& output,
                                         std::optional<int64_t> dim, at::ScalarType input_dtype) {
  check_floating(kBackwardOp, "output", output.scalar_type());
  check_same_dtype_and_device(kBackwardOp, {"grad", &grad}, {"output", &output});
  check_shape(kBackwardOp, {"grad", &grad}, output.sym_sizes());
  if (dim) {
    check_dim(kBackwardOp, *dim, output);
  }
  TORCH_CHECK(is_same_or_opmath(input_dtype, output.scalar_type()), kBackwardOp,
              ": expected input_dtype to be the dtype of output, ", output.scalar_type(),
              ", or a 16-bit type for a Float output, but got ", input_dtype);
  return at::empty_symint(output.sym_sizes(), output.options().dtype(input_dtype));
}

template <bool IsLog>
at::Tensor Softmax<IsLog>::backward(const at::Tensor& grad, const at::Tensor& output,
                                    std::optional<int64_t> dim, at::ScalarType input_dtype) {
  at::Tensor result = backward_meta(grad, output, dim, input_dtype);
  if (result.numel() > 0) {
    const auto kernel = [](const Rows& rows) {
      at::native::aten_ops_softmax_backward_stub(rows.device.type(), rows, IsLog);
    };
    for_each_rows_along(dim, kernel, result, repays_copy(grad, dim) ? grad.contiguous() : grad,
                        output);
  }
  return result;
}

template struct Softmax<false>;
template struct Softmax<true>;

}  // namespace aten_ops::native
