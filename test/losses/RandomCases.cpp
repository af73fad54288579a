#include <ATen/ops/arange.h>

#include "aten_ops/losses.h"
#include "native/losses/MultiMarginLoss.h"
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

Names plans(at::DeviceType device) {
  Names names = row_plans(device, {"multi_margin_loss", "multi_margin_loss_backward"});
  if (device == at::kCPU) {
    names.emplace_back("multi_margin_loss Total");
  }
  return names;
}

Results run_kernels(const at::Tensor& x) {
  const at::Tensor target = at::arange(x.size(0), x.options().dtype(at::kLong));
  const auto [of_scores, of_weight] = native::multi_margin_loss_backward(
      x.select(1, 0), x, target.remainder(2), 2, 1.0, x[0], 1, {true, true});
  return {multi_margin_loss(x, target), of_scores, of_weight};
}

const AddFamily family({.name = "losses",
                        .operators = {{"multi_margin_loss", check_multi_margin_loss}},
                        .plans = plans,
                        .run_kernels = run_kernels});

}  // namespace
}  // namespace aten_ops::test::property
