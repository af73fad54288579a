#include "test/losses/LinearChecks.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/autograd.h>

#include "aten_ops/losses.h"

namespace aten_ops::test {
namespace {

at::Tensor exact(const at::Tensor& tensor) {
  return tensor.detach().cpu().to(at::kDouble);
}

at::Tensor finite(const at::Tensor& tensor) {
  return tensor.nan_to_num(0, 0, 0);
}

// A layer in float64, with its tokens as rows.
class ExactLayer {
 public:
  ExactLayer(const Layer& layer, const at::Tensor& index, double temperature,
             std::optional<double> softcap)
      : layer_(layer),
        input_(exact(layer.input).reshape({index.numel(), layer.input.size(-1)})),
        weight_(exact(layer.weight)),
        sharpness_(1 / temperature),
        softcap_(softcap) {
    const at::Tensor bias = layer.bias.defined() ? exact(layer.bias) : at::zeros({}, at::kDouble);
    logits_ = input_.mm(weight_.t()) + bias;
    terms_ = finite(input_.abs().mm(weight_.abs().t()) + bias.abs());
    const at::Tensor values =
        (softcap ? (logits_ / *softcap).tanh() * *softcap : logits_) * sharpness_;
    p_ = finite(values.softmax(1));
    // A masked class has large terms, and no effect unless it is the target.
    const at::Tensor classes = at::ones(weight_.size(0), at::kLong).cumsum(0) - 1;
    const at::Tensor is_target = index.cpu().reshape({-1, 1}) == classes;
    const at::Tensor is_near = values + 2e-5 * terms_ * sharpness_ >= values.amax(1, true) - 800;
    largest_terms_ = terms_.where(is_near | is_target, 0).amax(1);
    near_terms_ = terms_.where(is_near, 0).amax(1, true);
  }

  const at::Tensor& logits() const { return logits_; }

  // Twice the error that a scaled logit may have.
  at::Tensor allowance() const { return 2 * (1e-5 * largest_terms_ + 1e-6) * sharpness_; }
  at::Tensor allowance_of_all(const at::Tensor& shares) const {
    return 2 * (1e-5 * terms_ + 1e-6).mv(shares) * sharpness_;
  }

  // `of_values` is how much of each token's gradient has a logit for a factor. The logits' errors
  // count at a tenth of their bound, which real ones are within.
  std::array<Expected, 3> gradients(const Expected& of_logits, const at::Tensor& of_values) const {
    const at::Tensor& g = of_logits.values;
    const at::Tensor error = 1e-6 * near_terms_ * sharpness_;
    const at::Tensor of_slopes =
        softcap_ ? 2e-6 * terms_.clamp_max(100 * *softcap_) / *softcap_ : at::zeros({});
    at::Tensor bounds =
        finite(of_logits.bounds) * (1 + 5e4 * (2 * error + of_slopes).clamp_max(50).expm1()) +
        4 * error * p_ * finite(of_values).reshape({-1, 1}) * sharpness_;
    const at::ScalarType dtype = layer_.input.scalar_type();
    const at::Tensor sizes = finite(g).abs();
    if (c10::elementSize(dtype) == 2) {
      // A weight is rounded at most twice, and so is a scaled input once. float16 has 38 binades.
      bounds += dtype == at::kHalf ? sizes * 0x1p-11 * 1.01 + sizes.max() * 0x1p-34
                                   : sizes * 0x1p-8 * 3.03;
    }
    if (c10::elementSize(dtype) == 2 && softcap_) {
      bounds += 1e-6 *
                finite(of_logits.bounds / (logits_ / *softcap_).clamp(-40, 40).cosh().pow(-2)) *
                5e4;
    }
    const at::Tensor rows = input_.where(g.ne(0).any(1, true), finite(input_));
    const auto product = [](const at::Tensor& values, const at::Tensor& errors,
                            const at::Tensor& other) {
      return Expected{values.mm(other), errors.mm(finite(other).abs()) + 1e-30};
    };
    const Expected of_input = product(g, bounds, weight_);
    return {Expected{of_input.values.view(layer_.input.sizes()),
                     of_input.bounds.view(layer_.input.sizes())},
            product(g.t(), bounds.t(), rows), Expected{g.sum(0), bounds.sum(0) + 1e-30}};
  }

 private:
  const Layer& layer_;
  at::Tensor input_;
  at::Tensor weight_;
  double sharpness_;
  std::optional<double> softcap_;
  at::Tensor logits_;
  at::Tensor terms_;
  at::Tensor p_;
  at::Tensor largest_terms_;
  at::Tensor near_terms_;
};

Layer as_leaves(Layer layer) {
  const std::array tensors{&layer.input, &layer.weight, &layer.bias};
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (at::Tensor& tensor = *tensors.at(i); tensor.defined()) {
      tensor = tensor.detach().requires_grad_(layer.is_trained.at(i));
    }
  }
  return layer;
}

void add_gradients(Verdicts& verdicts, const Layer& leaves, const std::vector<at::Tensor>& results,
                   const std::vector<at::Tensor>& grads, const std::array<Expected, 3>& expected) {
  constexpr std::array kNames{"the input's gradient", "the weight's gradient",
                              "the bias's gradient"};
  const std::array tensors{leaves.input, leaves.weight, leaves.bias};
  std::vector<at::Tensor> trained;
  std::ranges::copy_if(tensors, std::back_inserter(trained), [](const at::Tensor& each) {
    return each.defined() && each.requires_grad();
  });
  if (trained.empty()) {
    return;
  }
  const std::vector<at::Tensor> actual = torch::autograd::grad(results, trained, grads);
  for (size_t i = 0, next = 0; i < tensors.size(); ++i) {
    if (next < trained.size() && tensors.at(i).is_same(trained[next])) {
      verdicts.add(kNames.at(i), actual[next++], leaves.input.scalar_type(), expected.at(i));
    }
  }
}

}  // namespace

Check linear_cross_entropy_check(const Layer& layer, const at::Tensor& target,
                                 const reference::LossOptions& options, const at::Tensor& grad) {
  const ExactLayer wide(layer, target, options.temperature, options.softcap);
  const at::Tensor rows = target.cpu().flatten().to(at::kLong);
  const at::Tensor grads = exact(grad.dim() == 0 ? grad : grad.flatten());
  reference::ExpectedLoss expected = reference::cross_entropy(wide.logits(), rows, options, grads);

  const int64_t classes = layer.weight.size(0);
  const at::Tensor weights =
      options.weight.defined() ? exact(options.weight) : at::ones(classes, at::kDouble);
  const at::Tensor is_counted = rows != options.ignore_index;
  const at::Tensor counts = weights.index({rows.clamp_min(0)}).where(is_counted, 0);
  const at::Tensor shares = weights * options.smoothing / classes;
  const at::Tensor logsumexp =
      reference::token_log_probs(wide.logits(), rows,
                                 {options.ignore_index, options.temperature, options.softcap},
                                 std::array<at::Tensor, 3>{})[2]
          .values;
  const at::Tensor factors =
      counts + shares.sum() + options.z_loss * (finite(logsumexp).abs() + wide.allowance());
  const std::string_view reduction = options.reduction;
  const double divisor = reduction == "mean" ? counts.sum().item<double>() : 1;
  const at::Tensor allowance =
      (factors * wide.allowance() + wide.allowance_of_all(shares)).where(is_counted, 0) / divisor;
  Expected loss{expected.loss.values,
                expected.loss.bounds + (reduction == "none" ? allowance : allowance.sum())};
  if (reduction == "none") {
    loss = {loss.values.view(target.sizes()), loss.bounds.view(target.sizes())};
  }
  return [=, gradients = wide.gradients(
                 expected.of_logits,
                 (2 * options.z_loss * grads.abs() / divisor).where(is_counted, 0))] {
    const Layer leaves = as_leaves(layer);
    const at::Tensor actual =
        linear_cross_entropy(leaves.input, leaves.weight, target, leaves.bias, options.weight,
                             options.ignore_index, options.reduction, options.smoothing,
                             options.z_loss, options.temperature, options.softcap, layer.workspace);
    Verdicts verdicts;
    verdicts.add("the loss", actual, at::toOpMathType(layer.input.scalar_type()), loss);
    add_gradients(verdicts, leaves, {actual}, {grad}, gradients);
    return verdicts.first_failure;
  };
}

Check linear_token_log_probs_check(const Layer& layer, const at::Tensor& index,
                                   const reference::TokenOptions& options,
                                   const std::vector<at::Tensor>& grads) {
  const ExactLayer wide(layer, index, options.temperature, options.softcap);
  std::vector<at::Tensor> flat(3);
  std::ranges::transform(grads, flat.begin(), [](const at::Tensor& each) {
    return each.defined() ? exact(each).flatten() : each;
  });
  std::array<Expected, 4> expected =
      reference::token_log_probs(wide.logits(), index.flatten(), options, flat);
  for (size_t i = 0; i < 3; ++i) {
    const auto& [values, bounds] = expected.at(i);
    expected.at(i) = {values.view(index.sizes()), (bounds + wide.allowance()).view(index.sizes())};
  }
  return [=, gradients =
                 wide.gradients(expected[3], flat[1].defined() ? flat[1].abs() : at::zeros(1))] {
    const Layer leaves = as_leaves(layer);
    const auto [log_probs, entropy, logsumexp] = linear_token_log_probs(
        leaves.input, leaves.weight, index, leaves.bias, options.ignore_index, options.temperature,
        options.softcap, layer.workspace);
    Verdicts verdicts;
    const auto [used, incoming] = verdicts.add_tokens({log_probs, entropy, logsumexp},
                                                      layer.input.scalar_type(), expected, grads);
    add_gradients(verdicts, leaves, used, incoming, gradients);
    return verdicts.first_failure;
  };
}

}  // namespace aten_ops::test
