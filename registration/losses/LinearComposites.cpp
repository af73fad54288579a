#include <ATen/TensorOperators.h>
#include <ATen/autocast_mode.h>

#include "native/core/Reduction.h"
#include "native/losses/LogitRows.h"
#include "native/losses/linear/LinearLogits.h"
#include "native/losses/linear/Operands.h"
#include "registration/Differentiable.h"
#include "registration/losses/Composites.h"
#include "registration/losses/Distribution.h"

// Both linear losses are a few numbers a token away from the results of _linear_logits.
namespace aten_ops::composite {
namespace {

bool is_autocast(const at::Tensor& tensor) {
  const c10::DeviceType device = tensor.defined() ? tensor.device().type() : c10::kMeta;
  return at::autocast::is_autocast_available(device) && at::autocast::is_autocast_enabled(device);
}

// As linear's are. vmap would come here before a kernel at autocast's keys.
at::Tensor cast_operand(const std::optional<at::Tensor>& operand) {
  at::Tensor tensor = operand.value_or(at::Tensor());
  if (!is_autocast(tensor)) {
    return tensor;
  }
  const c10::DeviceType device = tensor.device().type();
  return at::autocast::cached_cast(at::autocast::get_autocast_dtype(device), tensor, device);
}

// The arguments are checked.
native::LinearResults linear_results(const native::LinearArguments& given) {
  static const auto op = find_operator<native::LinearLogits>("aten_ops::_linear_logits");
  std::optional<c10::SymInt> kept;
  if (torch::autograd::compute_requires_grad(given.input, given.weight, given.bias)) {
    native::LinearProblem problem = given.problem();
    problem.may_borrow = given.is_loss && given.weight.requires_grad();
    // With shares, backward has no use for kept weights.
    kept = given.shares.defined() ? 0 : native::plan_kept(problem);
  }
  return op.call(given.input, given.weight, autograd::if_defined(given.bias), given.index,
                 autograd::if_defined(given.shares), given.ignore_index, given.temperature,
                 given.softcap, given.is_loss, given.workspace, kept);
}

}  // namespace

at::Tensor linear_cross_entropy(const at::Tensor& input, const at::Tensor& linear_weight,
                                const at::Tensor& target,
                                const std::optional<at::Tensor>& linear_bias,
                                const std::optional<at::Tensor>& weight, int64_t ignore_index,
                                std::string_view reduction, double label_smoothing, double z_loss,
                                double temperature, std::optional<double> softcap,
                                std::optional<int64_t> workspace) {
  native::LinearArguments arguments{cast_operand(input),
                                    cast_operand(linear_weight),
                                    cast_operand(linear_bias),
                                    target,
                                    {},
                                    ignore_index,
                                    temperature,
                                    softcap,
                                    /*is_loss=*/true,
                                    workspace};
  const char* op = arguments.op();
  arguments.check();
  native::check_reduction(op, reduction);
  native::check_smoothing_and_z_loss(op, label_smoothing, z_loss);
  const c10::SymInt classes = linear_weight.sym_size(0);
  at::Tensor weights = weight.value_or(at::Tensor());
  if (weights.defined()) {
    weights = is_autocast(weights) ? autograd::widen(weights) : weights;
    native::check_beside_logits(op, {"weight", &weights}, {"input", &arguments.input});
    native::check_shape(op, {"weight", &weights}, {classes});
    weights = autograd::widen(weights);
  }
  const at::TensorOptions wide = native::wide_options(input);
  if (label_smoothing > 0) {
    arguments.shares = (weights.defined() ? weights : target.new_ones_symint({classes}, wide)) *
                       at::Scalar(c10::SymFloat(label_smoothing) / classes);
  }
  const auto [log_probs, entropy, logsumexp, smoothing, record, kept] = linear_results(arguments);

  at::Tensor counts = target != ignore_index;
  at::Tensor losses =
      label_smoothing == 1 ? at::zeros_like(log_probs) : log_probs * (label_smoothing - 1);
  if (weights.defined()) {
    const at::Tensor places = target.clamp(0, at::Scalar(classes - 1)).unsqueeze(-1);
    counts = weights.index({places}).squeeze(-1).where(counts, 0);
    losses = autograd::times(counts, losses);
  }
  if (label_smoothing > 0) {
    losses = losses + smoothing;
  }
  if (z_loss > 0) {
    losses = losses + z_loss * logsumexp.square();
  }
  if (reduction == "none") {
    // Adding 0 makes -0 of an ignored token 0.
    return (losses + 0).contiguous();
  }
  return reduction == "sum" ? losses.sum() : losses.sum() / counts.sum();
}

std::tuple<at::Tensor, at::Tensor, at::Tensor> linear_token_log_probs(
    const at::Tensor& input, const at::Tensor& linear_weight, const at::Tensor& index,
    const std::optional<at::Tensor>& linear_bias, int64_t ignore_index, double temperature,
    std::optional<double> softcap, std::optional<int64_t> workspace) {
  const native::LinearArguments arguments{cast_operand(input),
                                          cast_operand(linear_weight),
                                          cast_operand(linear_bias),
                                          index,
                                          {},
                                          ignore_index,
                                          temperature,
                                          softcap,
                                          /*is_loss=*/false,
                                          workspace};
  arguments.check();
  auto [log_probs, entropy, logsumexp, smoothing, record, kept] = linear_results(arguments);
  return {std::move(log_probs), std::move(entropy), std::move(logsumexp)};
}

}  // namespace aten_ops::composite
