#include "native/softmax/LogSumExp.h"
#include "native/softmax/Softmax.h"
#include "registration/Define.h"

namespace aten_ops {
namespace {

// Raises 16-bit scores through the trailing `dtype` argument, so that the kernel widens as it
// reads.
void default_dtype_to_float32(std::span<c10::IValue> arguments) {
  if (arguments.back().isNone() &&
      c10::isReducedFloatingType(arguments[0].toTensor().scalar_type())) {
    arguments.back() = at::kFloat;
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  using Softmax = native::Softmax<false>;
  using LogSoftmax = native::Softmax<true>;
  define(m, "softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor", Softmax::forward,
         Softmax::forward_meta, {.cast = default_dtype_to_float32});
  define(m, "log_softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor",
         LogSoftmax::forward, LogSoftmax::forward_meta, {.cast = default_dtype_to_float32});
  define(m, "logsumexp(Tensor self, int[1]? dim, bool keepdim=False) -> Tensor", native::logsumexp,
         native::logsumexp_meta, {.cast = raise_16_bit_to_float32});

  define(
      m,
      "_softmax_backward(Tensor grad, Tensor output, int? dim, ScalarType input_dtype) -> Tensor",
      Softmax::backward, Softmax::backward_meta);
  define(m,
         "_log_softmax_backward(Tensor grad, Tensor output, int? dim, ScalarType input_dtype) -> "
         "Tensor",
         LogSoftmax::backward, LogSoftmax::backward_meta);
  define(m, "_logsumexp_backward(Tensor grad, Tensor self, int[1]? dim) -> Tensor",
         native::logsumexp_backward, native::logsumexp_backward_meta);
}

}  // namespace aten_ops
