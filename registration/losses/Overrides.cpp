#include "registration/Overrides.h"

#include <ATen/core/Reduction.h>

#include "native/losses/MultiMarginLoss.h"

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
         !margin.isComplex() && 0 <= reduction && reduction < at::Reduction::END;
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

const Table table{entry<multi_margin_loss>("multi_margin_loss"),
                  entry<multi_margin_loss_backward>("multi_margin_loss_backward")};

}  // namespace
}  // namespace aten_ops::overrides
