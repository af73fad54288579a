#include "registration/overrides/Operators.h"

#include <ATen/core/Reduction.h>

#include <bitset>

#include "dispatch/Types.h"
#include "native/combination/LinearCombination.h"
#include "native/exp/MatrixExp.h"
#include "native/losses/MultiMarginLoss.h"
#include "native/softmax/LogSumExp.h"
#include "native/softmax/Softmax.h"
#include "registration/TorchVersions.h"

namespace aten_ops::overrides {
namespace {

constexpr int64_t kMaxRank = 25;  // of an OffsetCalculator

bool is_plain(const at::Tensor& tensor) {
  return tensor.dim() <= kMaxRank && !has_names(tensor);
}

bool is_plain_floating(const at::Tensor& tensor) {
  return is_plain(tensor) && native::is_inexact(tensor.scalar_type()) && !tensor.is_complex();
}

bool is_like(const at::Tensor& tensor, const at::Tensor& model) {
  return is_plain(tensor) && tensor.dtype() == model.dtype() && tensor.device() == model.device();
}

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

bool is_valid_margin_loss(const at::Tensor& self, const at::Tensor& target, const at::Scalar& p,
                          const at::Scalar& margin, const std::optional<at::Tensor>& weight,
                          int64_t reduction) {
  if (!is_plain_floating(self) || self.dim() > 2 || (self.is_cpu() && self.element_size() == 2)) {
    return false;
  }
  const int64_t classes = self.dim() == 0 ? 1 : self.size(-1);
  const auto is_vector = [](const at::Tensor& tensor, int64_t length) {
    return is_plain(tensor) && tensor.dim() <= 1 && tensor.numel() == length;
  };
  const bool is_valid_target = target.scalar_type() == at::kLong &&
                               target.device() == self.device() &&
                               is_vector(target, self.dim() == 2 ? self.size(0) : 1);
  const bool is_valid_weight =
      !weight || !weight->defined() || (is_like(*weight, self) && is_vector(*weight, classes));
  return classes > 0 && is_valid_target && is_valid_weight && (p.equal(1) || p.equal(2)) &&
         !margin.isComplex() && 0 <= reduction && reduction < at::Reduction::END;
}

}  // namespace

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

template decltype(softmax<false>) softmax<false>;
template decltype(softmax<true>) softmax<true>;
template decltype(softmax_backward_data<false>) softmax_backward_data<false>;
template decltype(softmax_backward_data<true>) softmax_backward_data<true>;

Outcome logsumexp(const at::Tensor& self, at::IntArrayRef dim, bool keepdim) {
  const bool is_integral = c10::isIntegralType(self.scalar_type(), /*includeBool=*/true);
  if (!(is_plain_floating(self) || (is_plain(self) && is_integral)) || !has_rows_along(self, dim)) {
    return std::nullopt;
  }
  return native::logsumexp(self, dim, keepdim);
}

Outcome multi_margin_loss(const at::Tensor& self, const at::Tensor& target, const at::Scalar& p,
                          const at::Scalar& margin, const std::optional<at::Tensor>& weight,
                          int64_t reduction) {
  if (!is_valid_margin_loss(self, target, p, margin, weight, reduction)) {
    return std::nullopt;
  }
  constexpr std::array kReductions{"none", "mean", "sum"};  // as in at::Reduction
  return native::multi_margin_loss(self, target, p.toLong(), margin.toDouble(), weight,
                                   kReductions.at(reduction));
}

Outcome multi_margin_loss_backward(const at::Tensor& grad, const at::Tensor& self,
                                   const at::Tensor& target, const at::Scalar& p,
                                   const at::Scalar& margin,
                                   const std::optional<at::Tensor>& weight, int64_t reduction) {
  if (!is_valid_margin_loss(self, target, p, margin, weight, reduction) || !is_like(grad, self)) {
    return std::nullopt;
  }
  // An empty gradient comes to us to be refused, as stock would read it all the same.
  const bool is_per_sample = reduction == at::Reduction::None && grad.sizes() == target.sizes();
  if (!is_per_sample && grad.dim() > 0 && grad.numel() > 0) {
    return std::nullopt;
  }
  const int64_t divisor = reduction == at::Reduction::Mean ? target.numel() : 1;
  return std::get<0>(native::multi_margin_loss_backward(
      grad, self, target, p.toLong(), margin.toDouble(), weight, divisor, {true, false}));
}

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

// For 1 x 1 matrices stock is a plain exp, whose result has the strides of its input.
Outcome linalg_matrix_exp(const at::Tensor& self) {
  if (!is_plain(self) || !native::is_inexact(self.scalar_type()) || self.dim() < 2 ||
      self.numel() == 0 || self.size(-1) != self.size(-2) || self.size(-1) == 1) {
    return std::nullopt;
  }
  return native::matrix_exp(self);
}

}  // namespace aten_ops::overrides
