#include "native/losses/MultiMarginLoss.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/empty.h>

#include <limits>

#include "dispatch/LossesStubs.h"
#include "native/core/Checks.h"
#include "native/core/Reduction.h"
#include "native/core/SumOfParts.h"
#include "native/losses/Margin.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_multi_margin_loss_stub);
DEFINE_DISPATCH(aten_ops_multi_margin_loss_backward_stub);
DEFINE_DISPATCH(aten_ops_class_sums_stub);
}  // namespace at::native

namespace aten_ops::native {
namespace {

constexpr const char* kForward = "aten_ops::multi_margin_loss";
constexpr const char* kBackward = "aten_ops::_multi_margin_loss_backward";

void check_target(const char* op, const at::Tensor& target, const at::Tensor& self) {
  check_index_dtype(op, "target", target);
  check_same_device(op, {"target", &target}, {"self", &self});
  const c10::SymInt samples = self.dim() == 2 ? self.sym_size(0) : 1;
  TORCH_SYM_CHECK(target.sym_numel().sym_eq(samples) & (target.dim() <= 1), op,
                  ": expected target to have shape [", samples, "], but got ", target.sym_sizes());
}

void check_weight(const char* op, const at::Tensor& weight, const at::Tensor& self,
                  const c10::SymInt& classes) {
  check_same_dtype_and_device(op, {"weight", &weight}, {"self", &self});
  TORCH_SYM_CHECK(weight.sym_numel().sym_eq(classes) & (weight.dim() <= 1), op,
                  ": expected weight to have shape [", classes, "], but got ", weight.sym_sizes());
}

void check_arguments(const char* op, const at::Tensor& self, const at::Tensor& target, int64_t p,
                     const std::optional<at::Tensor>& weight) {
  check_floating(op, "self", self.scalar_type());
  TORCH_CHECK(self.dim() <= 2, op, ": expected self to have at most 2 dimensions, but got shape ",
              self.sym_sizes());
  const c10::SymInt classes = self.dim() == 0 ? 1 : self.sym_size(-1);
  TORCH_SYM_CHECK(classes.sym_gt(0), op,
                  ": expected self to have at least one class, but got shape ", self.sym_sizes());
  check_target(op, target, self);
  if (weight && weight->defined()) {
    check_weight(op, *weight, self, classes);
  }
  TORCH_CHECK(p == 1 || p == 2, op, ": expected p to be 1 or 2, but got ", p);
}

// The scores as rows of classes. CUDA kernels check the targets' values themselves.
at::Tensor checked_scores(const char* op, const at::Tensor& self, const at::Tensor& target) {
  at::Tensor scores = self.dim() == 0 ? self.view(1) : self;
  if (const auto bad = find_bad_target(target, scores.size(-1))) {
    TORCH_CHECK(false, op, ": expected target to be in [0, ", scores.size(-1), "), but got ",
                bad->value, " for sample ", bad->sample);
  }
  return scores;
}

MarginCall make_call(int64_t p, double margin, const std::optional<at::Tensor>& weight,
                     int64_t divisor) {
  return {.p = p,
          .margin = margin,
          .weight = weight && weight->defined() ? weight->contiguous() : at::Tensor(),
          .divisor = divisor};
}

// Writes a loss for each sample or, with `add_parts`, adds them up.
void run_forward(const at::Tensor& losses, const at::Tensor& scores, const at::Tensor& target,
                 const MarginCall& call, AddParts add_parts = {}) {
  for_each_rows({per_row(losses), per_element(scores), per_row(target)}, scores.dim() - 1,
                [&](const Rows& rows) {
                  at::native::aten_ops_multi_margin_loss_stub(rows.device.type(), rows, call,
                                                              add_parts);
                });
}

}  // namespace

at::Tensor multi_margin_loss_meta(const at::Tensor& self, const at::Tensor& target, int64_t p,
                                  double /*margin*/, const std::optional<at::Tensor>& weight,
                                  std::string_view reduction) {
  check_arguments(kForward, self, target, p, weight);
  check_reduction(kForward, reduction);
  return at::empty_symint(reduction == "none" ? target.sym_sizes() : c10::SymIntArrayRef{},
                          self.options());
}

at::Tensor multi_margin_loss(const at::Tensor& self, const at::Tensor& target, int64_t p,
                             double margin, const std::optional<at::Tensor>& weight,
                             std::string_view reduction) {
  at::Tensor result = multi_margin_loss_meta(self, target, p, margin, weight, reduction);
  const int64_t samples = target.numel();
  if (samples == 0) {
    return result.fill_(reduction == "mean" ? std::numeric_limits<double>::quiet_NaN() : 0.0);
  }
  const at::Tensor scores = checked_scores(kForward, self, target);
  const MarginCall call = make_call(p, margin, weight, reduction == "mean" ? samples : 1);
  if (reduction == "none" || samples == 1) {
    run_forward(result, scores, target, call);
  } else {
    sum_of_parts(result, call.divisor,
                 [&](AddParts add_parts) { run_forward({}, scores, target, call, add_parts); });
  }
  return result;
}

// NOLINTBEGIN(performance-unnecessary-value-param): the dispatcher passes a SymInt by value
std::tuple<at::Tensor, at::Tensor> multi_margin_loss_backward_meta(
    const at::Tensor& grad, const at::Tensor& self, const at::Tensor& target, int64_t p,
    double /*margin*/, const std::optional<at::Tensor>& weight, c10::SymInt divisor,
    std::array<bool, 2> wanted) {
  check_arguments(kBackward, self, target, p, weight);
  if (grad.dim() > 0) {
    check_shape(kBackward, {"grad", &grad}, target.sym_sizes());
  }
  TORCH_SYM_CHECK(divisor.sym_gt(0) | target.sym_numel().sym_eq(0), kBackward,
                  ": expected divisor to be positive, but got ", divisor);
  check_same_dtype_and_device(kBackward, {"grad", &grad}, {"self", &self});
  TORCH_CHECK(!wanted[1] || (weight && weight->defined()), kBackward,
              ": expected a weight, as its gradient is wanted, but got None");
  return {wanted[0] ? at::empty_symint(self.sym_sizes(), self.options()) : at::Tensor(),
          wanted[1] ? at::empty_symint(weight.value_or(self).sym_sizes(), self.options())
                    : at::Tensor()};
}

std::tuple<at::Tensor, at::Tensor> multi_margin_loss_backward(
    const at::Tensor& grad, const at::Tensor& self, const at::Tensor& target, int64_t p,
    double margin, const std::optional<at::Tensor>& weight, c10::SymInt divisor,
    std::array<bool, 2> wanted) {
  auto gradients =
      multi_margin_loss_backward_meta(grad, self, target, p, margin, weight, divisor, wanted);
  const auto& [grad_self, grad_weight] = gradients;
  const int64_t samples = target.numel();
  if (samples == 0) {
    return {grad_self, wanted[1] ? grad_weight.zero_() : grad_weight};
  }
  const at::Tensor scores = checked_scores(kBackward, self, target);
  const MarginCall call = make_call(p, margin, weight, divisor.expect_int());
  const at::Tensor weight_terms =
      wanted[1] ? at::empty(samples, self.options().dtype(at::toOpMathType(self.scalar_type())))
                : at::Tensor();
  if (wanted[0]) {
    for_each_rows({per_element(self.dim() == 0 ? grad_self.view(1) : grad_self),
                   per_element(scores), per_row(target), per_row(grad), per_row(weight_terms)},
                  scores.dim() - 1, [&](const Rows& rows) {
                    at::native::aten_ops_multi_margin_loss_backward_stub(rows.device.type(), rows,
                                                                         call);
                  });
  } else if (wanted[1]) {
    run_forward(weight_terms, scores, target, make_call(p, margin, {}, 1));
    weight_terms.mul_(grad).div_(call.divisor);
  }
  if (wanted[1]) {
    sum_of_parts(grad_weight, 1, [&](AddParts add_parts) {
      at::native::aten_ops_class_sums_stub(self.device().type(), weight_terms,
                                           target.to(at::kLong).contiguous(), scores.size(-1),
                                           add_parts);
    });
  }
  return gradients;
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace aten_ops::native
