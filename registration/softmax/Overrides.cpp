#include "registration/Overrides.h"

#include <bitset>

#include "native/softmax/LogSumExp.h"
#include "native/softmax/Softmax.h"

namespace aten_ops::overrides {
namespace {

// Whether `tensor` is not empty, and `dims` names some of its dimensions, each once.
bool has_rows_along(const at::Tensor& tensor, at::IntArrayRef dims) {
  const int64_t rank = std::max<int64_t>(tensor.dim(), 1);
  std::bitset<kMaxRank> named;
  for (const int64_t dim : dims) {
    if (-rank <= dim && dim < rank) {
      named.set((dim + rank) % rank);
    }
  }
  return tensor.numel() > 0 && named.any() && named.count() == dims.size();
}

// The one conversion that stock's softmax kernels make.
bool is_half_to_float(const at::Tensor& tensor, at::ScalarType from, at::ScalarType to) {
  return tensor.is_cuda() && from == at::kHalf && to == at::kFloat;
}

template <bool IsLog>
Outcome softmax(const at::Tensor& self, int64_t dim, bool half_to_float) {
  if (!is_plain_floating(self) || !has_rows_along(self, dim) ||
      (half_to_float && !is_half_to_float(self, self.scalar_type(), at::kFloat))) {
    return std::nullopt;
  }
  return native::Softmax<IsLog>::forward(self, dim,
                                         half_to_float ? at::kFloat : self.scalar_type());
}

template <bool IsLog>
Outcome softmax_backward_data(const at::Tensor& grad, const at::Tensor& output, int64_t dim,
                              at::ScalarType input_dtype) {
  const at::ScalarType dtype = output.scalar_type();
  if (!is_plain_floating(output) || !has_rows_along(output, dim) || !is_like(grad, output) ||
      grad.sizes() != output.sizes() ||
      (input_dtype != dtype && !is_half_to_float(output, input_dtype, dtype))) {
    return std::nullopt;
  }
  return native::Softmax<IsLog>::backward(grad, output, dim, input_dtype);
}

Outcome logsumexp(const at::Tensor& self, at::IntArrayRef dim, bool keepdim) {
  const bool is_integral = c10::isIntegralType(self.scalar_type(), /*includeBool=*/true);
  if (!(is_plain_floating(self) || (is_plain(self) && is_integral)) || !has_rows_along(self, dim)) {
    return std::nullopt;
  }
  return native::logsumexp(self, dim, keepdim);
}

const Table table{entry<softmax<false>>("_softmax"), entry<softmax<true>>("_log_softmax"),
                  entry<softmax_backward_data<false>>("_softmax_backward_data"),
                  entry<softmax_backward_data<true>>("_log_softmax_backward_data"),
                  entry<logsumexp>("logsumexp")};

}  // namespace
}  // namespace aten_ops::overrides
