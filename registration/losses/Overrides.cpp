#include "registration/Overrides.h"

#include <ATen/autocast_mode.h>
#include <ATen/core/Reduction.h>

#include "aten_ops/losses.h"
#include "native/losses/CrossEntropy.h"
#include "native/losses/MultiMarginLoss.h"
#include "registration/Differentiable.h"

namespace aten_ops::overrides {
namespace {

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
         !margin.isComplex() && reduction_name(reduction) != nullptr;
}

Outcome multi_margin_loss(const at::Tensor& self, const at::Tensor& target, const at::Scalar& p,
                          const at::Scalar& margin, const std::optional<at::Tensor>& weight,
                          int64_t reduction) {
  if (!is_valid_margin_loss(self, target, p, margin, weight, reduction)) {
    return std::nullopt;
  }
  return native::multi_margin_loss(self, target, p.toLong(), margin.toDouble(), weight,
                                   reduction_name(reduction));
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

// The dtype of stock's cross-entropy, if stock takes these tensors and so do we.
std::optional<at::ScalarType> loss_dtype(const at::Tensor& self, const at::Tensor& target,
                                         const at::Tensor& weight) {
  const auto is_operand = [&](const at::Tensor& tensor) {
    return is_eager(tensor) && is_plain(tensor) && tensor.device() == self.device();
  };
  if (!is_operand(self) || !is_plain_floating(self) || self.dim() == 0 || self.numel() == 0 ||
      !is_operand(target) || (weight.defined() && !is_operand(weight))) {
    return std::nullopt;
  }
  const at::ScalarType narrow = self.scalar_type();
  const bool is_autocast = at::autocast::is_autocast_enabled(self.device().type());
  at::ScalarType result = is_autocast ? at::toOpMathType(narrow) : narrow;
  const int64_t dim = native::class_dim(self);
  if (weight.defined() && !(weight.sizes() == self.sizes().slice(dim, 1) &&
                            native::is_same_or_opmath(narrow, weight.scalar_type()))) {
    return std::nullopt;
  }
  if (target.sizes() == self.sizes()) {
    result = c10::promoteTypes(result, weight.defined() ? weight.scalar_type() : narrow);
    return native::is_same_or_opmath(narrow, target.scalar_type())
               ? std::optional(c10::promoteTypes(result, target.scalar_type()))
               : std::nullopt;
  }
  c10::DimVector rows(self.sizes());
  rows.erase(rows.begin() + dim);
  const bool takes_weight = !weight.defined() || (!autograd::is_differentiated(weight) &&
                                                  (is_autocast || weight.scalar_type() == narrow));
  return target.scalar_type() == at::kLong && target.sizes().equals(rows) && takes_weight
             ? std::optional(result)
             : std::nullopt;
}

Outcome cross_entropy_loss(const at::Tensor& self, const at::Tensor& target,
                           const std::optional<at::Tensor>& weight, int64_t reduction,
                           // NOLINTNEXTLINE(performance-unnecessary-value-param): as in the schema
                           c10::SymInt ignore_index, double label_smoothing) {
  const bool is_valid_smoothing = 0 <= label_smoothing && label_smoothing <= 1;
  const auto dtype = loss_dtype(self, target, weight.value_or(at::Tensor()));
  if (!dtype || reduction_name(reduction) == nullptr || !is_valid_smoothing ||
      (target.is_floating_point() && ignore_index >= 0)) {
    return std::nullopt;
  }
  try {
    return aten_ops::cross_entropy(self, target, weight, ignore_index.expect_int(),
                                   reduction_name(reduction), label_smoothing)
        .to(*dtype);
  } catch (const c10::IndexError&) {
    return std::nullopt;  // stock reports the target in its own words
  }
}

const Table table{entry<multi_margin_loss>("multi_margin_loss"),
                  entry<multi_margin_loss_backward>("multi_margin_loss_backward"),
                  composite_entry<cross_entropy_loss>("cross_entropy_loss")};

}  // namespace
}  // namespace aten_ops::overrides
