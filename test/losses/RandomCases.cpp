#include <ATen/Context.h>
#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>
#include <c10/util/ScopeExit.h>

#include "aten_ops/losses.h"
#include "native/losses/CrossEntropy.h"
#include "native/losses/MultiMarginLoss.h"
#include "native/losses/linear/Call.h"
#include "native/losses/linear/LinearLogits.h"
#include "native/losses/linear/Plan.h"
#include "test/losses/LinearChecks.h"
#include "test/losses/Reference.h"
#include "test/property/Plans.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

void check_multi_margin_loss(Case& c) {
  const at::ScalarType dtype = c.floating_dtype();
  const Shape shape = c.shape(2, c.budget());
  at::Tensor scores = c.normal(shape);
  // Many of these lie exactly at the hinge.
  scores = c.one_in(4) ? (scores * 2).round() / 2 : scores;
  scores = c.one_in(6) ? c.sprinkle(scores, c.one_of({-kInf, kInf, kNaN})) : scores;
  const at::Tensor x = leaf(c.place("self", scores, dtype));
  const at::Tensor classes = c.integers({shape[0]}, 0, shape[1] - 1);
  const at::Tensor target = c.place("target", classes, c.one_of({at::kLong, at::kLong, at::kInt}));
  at::Tensor weight;
  if (c.one_in(2)) {
    weight = leaf(c.place("weight", c.normal({shape[1]}).abs() + 0.1, dtype));
  }
  const int64_t p = c.between(1, 2);
  const double margin = c.one_of({1.0, 1.0, 0.1, 0.0, -0.5, 4.0});
  const char* reduction = c.one_of({"none", "sum", "mean"});
  c.note("p ", p, ", margin ", margin, ", ", reduction);

  const at::Tensor loss = multi_margin_loss(x, target, p, margin, weight, reduction);
  require("result", matches(loss.detach(),
                            reference::multi_margin_loss(x, target, p, margin, weight, reduction)));

  const at::Tensor grad = c.gradient_for(loss);
  const auto expected =
      reference::multi_margin_loss_backward(grad, x, target, p, margin, weight, reduction);
  const auto actual = gradients(loss, std::array{x, weight}, grad);
  require("gradient of self", matches(actual[0], expected[0]));
  if (weight.defined()) {
    require("gradient of weight", matches(actual[1], expected[1]));
  }
}

struct DrawnLogits {
  at::Tensor logits;
  at::Tensor indices;  // half of them the best class, and some ignored
  int64_t ignore_index;
  std::optional<double> softcap;
};

DrawnLogits draw_logits(Case& c, int64_t rank, int64_t dim) {
  at::Tensor x = c.normal(c.shape(rank, c.budget())) * c.one_of({0.01, 1.0, 3.0, 20.0, 300.0});
  const int64_t classes = x.size(dim);
  const auto any_class = [&] { return c.integers(x.select(dim, 0).sizes(), 0, classes - 1); };
  if (c.one_in(3)) {
    x.scatter_(dim, any_class().unsqueeze(dim),
               x.amax(dim, /*keepdim=*/true) + c.one_of({3.0, 8.0, 20.0, 60.0, 95.0}));
  }
  at::Tensor indices = any_class();
  indices = indices.where(c.integers(indices.sizes(), 0, 1) == 0, x.argmax(dim));
  x += c.one_of({0.0, 0.0, 0.0, -30.0, 1e4, -1e9});
  while (c.one_in(4)) {
    x = c.sprinkle(x, c.one_of({-kInf, -kInf, -kInf, -1e30, -1e4, 1e12, kInf, kNaN}));
  }
  const int64_t ignore_index = c.one_of({-100, -100, -1, 0});
  indices = c.one_in(2) ? c.sprinkle(indices, static_cast<double>(ignore_index)) : indices;
  const auto softcap = c.one_in(3) ? std::optional(c.one_of({0.5, 30.0, 50.0, 1e3})) : std::nullopt;
  c.note("ignoring ", ignore_index, ", softcap ", softcap.value_or(0));
  return {c.place("self", x, c.floating_dtype()),
          c.place("indices", indices, c.one_of({at::kLong, at::kLong, at::kInt})), ignore_index,
          softcap};
}

at::Tensor draw_incoming(Case& c, at::IntArrayRef shape, const at::Tensor& logits) {
  const at::Tensor values = c.normal(shape);
  return c.place("grad", c.one_in(4) ? c.sprinkle(values, 0) : values,
                 at::toOpMathType(logits.scalar_type()));
}

std::vector<at::Tensor> draw_some_incoming(Case& c, at::IntArrayRef shape,
                                           const at::Tensor& logits) {
  std::vector<at::Tensor> grads(3);
  for (int64_t i = 0, surely = c.between(0, 2); i < 3; ++i) {
    grads[i] = i == surely || c.one_in(2) ? draw_incoming(c, shape, logits) : at::Tensor();
  }
  return grads;
}

reference::LossOptions draw_loss(Case& c, int64_t classes, at::ScalarType weight_dtype,
                                 int64_t ignore_index, std::optional<double> softcap) {
  reference::LossOptions options{.ignore_index = ignore_index,
                                 .reduction = c.one_of({"none", "sum", "mean"}),
                                 .smoothing = c.one_of({0.0, 0.0, 0.0, 0.1, 1.0}),
                                 .z_loss = c.one_of({0.0, 0.0, 0.0, 1e-4, 0.5}),
                                 .softcap = softcap};
  c.note(options.reduction, ", smoothing ", options.smoothing, ", z-loss ", options.z_loss);
  if (c.one_in(3)) {
    options.weight = c.place("weight", c.normal({classes}).abs() + 0.1, weight_dtype);
  }
  return options;
}

void check_cross_entropy(Case& c) {
  const int64_t rank = c.one_of({1, 2, 2, 2, 2, 3, 4});
  const int64_t dim = rank > 1 ? 1 : 0;
  const auto [x, indices, ignore_index, softcap] = draw_logits(c, rank, dim);
  const auto any_dtype = [dtype = x.scalar_type(), &c] {
    return c.one_of({dtype, at::toOpMathType(dtype)});
  };
  reference::LossOptions options = draw_loss(c, x.size(dim), any_dtype(), ignore_index, softcap);
  at::Tensor target = indices;
  if (c.one_in(4)) {
    const at::Tensor soft = (c.normal(x.sizes()) * c.one_of({1, 1000})).softmax(dim);
    target = c.place("probabilities", soft.where(soft > 1e-9, 0), any_dtype());
    options.ignore_index = -100;
  }
  const bool is_reduced = std::string_view(options.reduction) != "none";
  const at::Tensor grad = draw_incoming(c, is_reduced ? at::IntArrayRef() : indices.sizes(), x);
  require("cross_entropy", cross_entropy_check(x, target, options, grad)());
}

void check_token_log_probs(Case& c) {
  const int64_t rank = c.one_of({1, 2, 2, 2, 3});
  const auto [x, index, ignore_index, softcap] = draw_logits(c, rank, rank - 1);
  const double temperature = c.one_of({1.0, 1.0, 0.7, 0.1, 3.0});
  c.note("temperature ", temperature);
  const std::vector<at::Tensor> grads = draw_some_incoming(c, index.sizes(), x);
  require("token_log_probs",
          token_log_probs_check(x, index, {ignore_index, temperature, softcap}, grads)());
}

struct DrawnLayer {
  Layer layer;
  at::Tensor indices;
  reference::TokenOptions options;
};

// initcheck does not see bulk stores, by which 16-bit products write on Hopper, ours and cuBLAS's.
// So there too these cases fill their new tensors with NaN.
auto fill_for(const Layer& layer) {
  const auto set = [](bool fills) {
    at::globalContext().setDeterministicFillUninitializedMemory(fills);
  };
  const bool is_needed = layer.input.element_size() == 2 &&
                         !at::globalContext().deterministicFillUninitializedMemory();
  if (is_needed) {
    set(true);
  }
  return c10::make_scope_exit([=] {
    if (is_needed) {
      set(false);
    }
  });
}

DrawnLayer draw_layer(Case& c) {
  const at::ScalarType dtype = c.floating_dtype();
  const int64_t classes = c.size(std::min<int64_t>(c.budget(), 20000));
  Shape shape =
      c.shape(c.one_of({0, 1, 1, 1, 2}), std::clamp<int64_t>(c.budget() / classes, 1, 600));
  const Shape tokens = shape;
  shape.push_back(c.one_in(3) ? c.size(100) : 8 * c.size(40));
  const double spread = c.one_of({0.01, 1.0, 3.0, 20.0, 300.0}) / std::sqrt(shape.back());
  const at::Tensor x = c.normal(shape);
  const at::Tensor w = c.normal({classes, shape.back()}) * spread;
  // Only these layouts are sure to suit the fused kernel.
  const bool is_plain = c.one_in(2);
  const auto placed = [&](const char* name, const at::Tensor& values) {
    const at::Tensor any = c.place(name, values, dtype);
    return is_plain ? any.clone(at::MemoryFormat::Contiguous) : any;
  };
  Layer layer{placed("input", x), placed("linear_weight", w)};
  if (c.one_in(2)) {
    const at::Tensor bias = c.normal({classes}) + c.one_of({0.0, 0.0, -100.0});
    layer.bias =
        placed("linear_bias", c.one_in(3) ? c.sprinkle(bias, c.one_of({-kInf, -1e4})) : bias);
  }
  layer.is_trained = {!c.one_in(5), !c.one_in(5), !c.one_in(5)};

  at::Tensor indices = c.integers(tokens, 0, c.one_in(4) ? classes / 100 : classes - 1);
  indices = indices.where(c.integers(tokens, 0, 2) > 0, x.matmul(w.t()).argmax(-1));
  const int64_t ignore_index = c.one_of({-100, -100, -1, 0});
  indices = c.one_in(2) ? c.sprinkle(indices, static_cast<double>(ignore_index)) : indices;
  if (c.one_in(2)) {
    const native::LinearProblem problem{indices.numel(), classes,      shape.back(),
                                        dtype,           !c.is_cuda(), {}};
    const int64_t least = native::least_workspace(problem, 0).expect_int();
    // Of so few logits, some are kept only if there is room for all of them and more.
    const int64_t all = indices.numel() * classes * layer.input.element_size();
    layer.workspace = c.one_in(2) ? least * c.size(30) : least + all * c.between(10, 19) / 10;
  }
  const reference::TokenOptions options{
      ignore_index, c.one_of({1.0, 1.0, 0.7, 0.1, 3.0}),
      c.one_in(3) ? std::optional(c.one_of({0.5, 30.0, 1e3})) : std::nullopt};
  c.note("plain ", is_plain, ", workspace ", layer.workspace.value_or(-1), ", ignoring ",
         ignore_index, ", temperature ", options.temperature, ", softcap ",
         options.softcap.value_or(0));
  return {layer, c.place("indices", indices, c.one_of({at::kLong, at::kInt})), options};
}

void check_linear_cross_entropy(Case& c) {
  const auto [layer, target, drawn] = draw_layer(c);
  const auto filling = fill_for(layer);
  reference::LossOptions options = draw_loss(c, layer.weight.size(0), layer.input.scalar_type(),
                                             drawn.ignore_index, drawn.softcap);
  options.temperature = drawn.temperature;
  const bool is_reduced = std::string_view(options.reduction) != "none";
  const at::Tensor grad =
      draw_incoming(c, is_reduced ? at::IntArrayRef() : target.sizes(), layer.input);
  require("linear_cross_entropy", linear_cross_entropy_check(layer, target, options, grad)());
}

void check_linear_token_log_probs(Case& c) {
  const auto [layer, index, options] = draw_layer(c);
  const auto filling = fill_for(layer);
  require("linear_token_log_probs",
          linear_token_log_probs_check(layer, index, options,
                                       draw_some_incoming(c, index.sizes(), layer.input))());
}

thread_local native::LinearForcing drawn_forcing;

void draw_plan(Case& c) {
  drawn_forcing = {c.one_in(4), !c.one_in(4)};
}

std::shared_ptr<void> force_plans() {
  return std::make_shared<native::ForcedLinearPlanner>([] { return drawn_forcing; });
}

Names plans(at::DeviceType device) {
  Names names = row_plans(device, {"multi_margin_loss", "multi_margin_loss_backward",
                                   "measure_logits", "logit_gradient"});
  std::ranges::copy(
      bulky_row_plans(device, {"bulky_measure_logits", "bulky_logit_gradient", "total_loss"}),
      std::back_inserter(names));
  std::erase(names, "total_loss Across split");
  if (device == at::kCPU) {
    names.emplace_back("multi_margin_loss Total");
  }
  const Names routes =
      device == at::kCUDA && has_warpgroups() ? Names{"Portable", "Fused"} : Names{"Portable"};
  std::ranges::copy(phrases({{{"linear_logits", "linear_logits_backward"}, routes},
                             {{"linear_logits_backward"}, routes, {"borrowing"}}}),
                    std::back_inserter(names));
  return names;
}

Results run_kernels(const at::Tensor& x) {
  const at::Tensor target = at::arange(x.size(0), x.options().dtype(at::kLong));
  const auto [of_scores, of_weight] = native::multi_margin_loss_backward(
      x.select(1, 0), x, target.remainder(2), 2, 1.0, x[0], 1, {true, true});
  Results results{multi_margin_loss(x, target), of_scores, of_weight,
                  std::get<1>(token_log_probs(x, target))};
  for (const auto softcap : {std::optional<double>(), std::optional(30.0)}) {
    const auto [loss, count, record] =
        native::cross_entropy(x, target, {}, 1, "mean", 0, 0, softcap);
    results.push_back(loss);
    results.push_back(
        native::cross_entropy_backward(loss, count, record, x, target, {}, 1, 0, 0, softcap));
  }
  const at::Tensor input = x.narrow(1, 0, 16) / 4;
  const at::Tensor weight = x[0].narrow(0, 0, 16 * 600).view({600, 16});
  const auto [log_probs, entropy, logsumexp, smoothing, record, kept] =
      native::linear_logits(input, weight, {}, target, {}, 1, 1, {}, true, {},
                            x.scalar_type() == at::kHalf ? 0 : native::kTileClasses);
  const auto [of_input, of_layer, of_bias] =
      native::linear_logits_backward(log_probs / 64, {}, {}, {}, record, kept, input, weight, {},
                                     target, {}, 1, 1, {}, true, {}, {true, true, true});
  results.insert(results.end(), {log_probs, of_input, of_layer, of_bias});
  return results;
}

const AddFamily family({.name = "losses",
                        .operators = {{"multi_margin_loss", check_multi_margin_loss},
                                      {"cross_entropy", check_cross_entropy},
                                      {"token_log_probs", check_token_log_probs},
                                      {"linear_cross_entropy", check_linear_cross_entropy},
                                      {"linear_token_log_probs", check_linear_token_log_probs}},
                        .plans = plans,
                        .run_kernels = run_kernels,
                        .force_plans = force_plans,
                        .draw_plan = draw_plan});

}  // namespace
}  // namespace aten_ops::test::property
