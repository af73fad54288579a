#include "native/MultiMarginLoss.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/empty.h>

#include <limits>

#include "dispatch/Stubs.h"
#include "native/Checks.h"
#include "native/Rows.h"

namespace aten_ops::native {
namespace {

constexpr const char* kOp = "aten_ops::multi_margin_loss";

void check_target(const at::Tensor& target, const at::Tensor& self) {
  TORCH_CHECK(target.scalar_type() == at::kLong || target.scalar_type() == at::kInt, kOp,
              ": expected target to be Long or Int, but got ", target.scalar_type());
  check_same_device(kOp, {"target", &target}, {"self", &self});
  const c10::SymInt samples = self.dim() == 2 ? self.sym_size(0) : 1;
  TORCH_SYM_CHECK(target.sym_numel().sym_eq(samples) & (target.dim() <= 1), kOp,
                  ": expected target to have shape [", samples, "], but got ", target.sym_sizes());
}

void check_weight(const at::Tensor& weight, const at::Tensor& self, const c10::SymInt& classes) {
  check_same_dtype_and_device(kOp, {"weight", &weight}, {"self", &self});
  TORCH_SYM_CHECK(weight.sym_numel().sym_eq(classes) & (weight.dim() <= 1), kOp,
                  ": expected weight to have shape [", classes, "], but got ", weight.sym_sizes());
}

template <typename index_t>
void check_target_values(const at::Tensor& target, int64_t classes) {
  const auto* values = target.const_data_ptr<index_t>();
  const int64_t samples = target.numel();
  const int64_t stride = target.dim() == 0 ? 0 : target.stride(0);
  for (int64_t sample = 0; sample < samples; ++sample) {
    const int64_t value = values[sample * stride];
    TORCH_CHECK(0 <= value && value < classes, kOp, ": expected target to be in [0, ", classes,
                "), but got ", value, " for sample ", sample);
  }
}

}  // namespace

at::Tensor multi_margin_loss_meta(const at::Tensor& self, const at::Tensor& target, int64_t p,
                                  double /*margin*/, const std::optional<at::Tensor>& weight,
                                  std::string_view reduction) {
  check_floating(kOp, "self", self.scalar_type());
  TORCH_CHECK(self.dim() <= 2, kOp, ": expected self to have at most 2 dimensions, but got shape ",
              self.sym_sizes());
  const c10::SymInt classes = self.dim() == 0 ? 1 : self.sym_size(-1);
  TORCH_SYM_CHECK(classes.sym_gt(0), kOp,
                  ": expected self to have at least one class, but got shape ", self.sym_sizes());
  check_target(target, self);
  if (weight && weight->defined()) {
    check_weight(*weight, self, classes);
  }
  TORCH_CHECK(p == 1 || p == 2, kOp, ": expected p to be 1 or 2, but got ", p);
  TORCH_CHECK(reduction == "none" || reduction == "sum" || reduction == "mean", kOp,
              R"(: expected reduction to be "none", "sum" or "mean", but got ")", reduction, '"');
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
  const at::Tensor scores = self.dim() == 0 ? self.view(1) : self;
  if (target.is_cpu()) {
    const auto check = target.scalar_type() == at::kLong ? check_target_values<int64_t>
                                                         : check_target_values<int32_t>;
    check(target, scores.size(-1));
  }

  // Losses that are yet to be summed stay in the compute type, so that the result rounds once.
  const bool needs_sum = reduction != "none" && samples > 1;
  const at::Tensor losses =
      needs_sum ? at::empty(samples, self.options().dtype(at::toOpMathType(self.scalar_type())))
                : result;
  const at::Tensor class_weights =
      weight && weight->defined() ? weight->contiguous() : at::Tensor();
  for_each_rows({per_row(losses), per_element(scores), per_row(target)}, scores.dim() - 1,
                [&](const Rows& rows) {
                  at::native::aten_ops_multi_margin_loss_stub(rows.device.type(), rows, p, margin,
                                                              class_weights);
                });
  if (needs_sum) {
    for_each_rows({per_row(result), per_element(losses)}, 0, [&](const Rows& rows) {
      at::native::aten_ops_row_sum_stub(rows.device.type(), rows,
                                        reduction == "mean" ? samples : 1);
    });
  }
  return result;
}

}  // namespace aten_ops::native
