#include <ATen/OpMathType.h>

#include "aten_ops/products.h"
#include "native/products/LogMatmul.h"
#include "native/products/MaxMatmul.h"
#include "native/products/cuda/ProductPlan.h"
#include "test/products/Reference.h"
#include "test/property/Plans.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

using namespace native::cuda;

// The operands of log_matmul or max_matmul. Their batch dimensions broadcast.
std::array<at::Tensor, 2> draw_operands(Case& c) {
  Shape sizes = c.shape(4, 2 * c.budget());
  if (c.one_in(c.is_cuda() ? 10 : 50)) {
    // These fill tiles, and one size is long enough for several blocks to share a sum.
    sizes = {1, c.between(52, 64), c.between(52, 64), c.between(52, 64)};
    sizes[c.between(1, 3)] = c.one_in(2) ? c.between(97, 130) : c.between(512, 540);
  } else if (c.is_cuda() && c.one_in(30)) {
    // These fill the tiles of warpgroups.
    sizes = {1, c.between(200, 256), c.between(128, 135), c.between(100, 128)};
  } else if (c.one_in(c.is_cuda() ? 5 : 50)) {
    // A few very long sums.
    const auto side = [&] { return c.one_of<int64_t>({1, 2, 5}); };
    sizes = {1, side(), c.between(16384, 17000) * (c.is_cuda() ? 1 : 2), side()};
  } else if (c.one_in(4)) {
    sizes = {c.size(4), c.between(5, 40), c.between(5, 40), c.between(5, 40)};
  }
  std::array<Shape, 2> shapes{Shape{sizes[1], sizes[2]}, Shape{sizes[2], sizes[3]}};
  for (const int64_t batch : c.shape(c.one_of({0, 1, 1, 1, 2}), sizes[0])) {
    for (Shape& shape : shapes) {
      shape.insert(shape.end() - 2, c.one_in(5) ? 1 : batch);
    }
  }
  const at::ScalarType dtype = c.floating_dtype();
  const double spread = c.one_of({0.1, 3.0, 3.0, 20.0, 60.0, 1000.0});
  const bool has_ties = c.one_in(5);
  c.note("spread ", spread);
  const auto draw = [&](const char* name, const Shape& shape) {
    at::Tensor x = (has_ties ? c.normal(shape).round() : c.normal(shape)) * spread;
    x = spread < 100 ? x.clamp(-100, 100) : x;
    x += c.one_in(10) ? c.one_of({1e4, -1e4, -1e9}) : 0;
    while (c.one_in(4)) {
      x = c.sprinkle(x, c.one_of({-kInf, -kInf, -kInf, -kInf, -1e4, -1e9, kInf, kNaN}));
    }
    return leaf(c.place(name, x, dtype));
  };
  return {draw("a", shapes[0]), draw("b", shapes[1])};
}

void check_log_matmul(Case& c) {
  const auto operands = draw_operands(c);
  const auto& [a, b] = operands;
  const Expected expected = reference::log_matmul(a, b);
  require("result", matches(log_matmul(a.detach(), b.detach()), expected));
  const at::Tensor y = log_matmul(a, b);
  require("recorded result", matches(y.detach(), expected));

  const auto is_moderate = [](const at::Tensor& x) {
    return x.detach().nan_to_num(0, 0, 0).abs().max().item<double>() <= 100;
  };
  // The gradient's bound is for such scores.
  if (is_moderate(a) && is_moderate(b)) {
    const at::Tensor grad = c.gradient_for(y);
    require_gradients(gradients(y, operands, grad), reference::log_matmul_backward(grad, a, b));
  }
}

void check_max_matmul(Case& c) {
  const auto operands = draw_operands(c);
  const auto& [a, b] = operands;
  const auto [values, indices] = max_matmul(a, b);
  const auto expected = reference::max_matmul(a, b);
  require("values", matches(values.detach(), expected.first));
  require_equal("indices", indices, expected.second);
  const at::Tensor grad = c.gradient_for(values);
  require_gradients(gradients(values, operands, grad), reference::max_matmul_backward(grad, a, b));
}

Names plans(at::DeviceType device) {
  const Names certified{"log_matmul", "log_matmul_backward"};
  const Names splits{"whole", "split"};
  if (device == at::kCPU) {
    return phrases({{certified, {"Certified", "Direct"}},
                    {{"log_matmul", "max_matmul"}, {"Along"}, splits},
                    {{"direct"}, {"Columns", "Rows", "Batch"}}});
  }
  Names routes{"Blocks", "Tall", "Wide", "Deep"};
  if (has_warpgroups()) {
    routes.emplace_back("Warpgroups");
  }
  return phrases(
      {{certified, {"Shallow", "Small", "Direct", "Tensor"}},
       {{"max_matmul", "max_matmul_backward"}, {"Shallow", "Small", "Direct"}},
       {{"direct Tiled", "gemm Small", "scatter"}, splits},
       {{"direct Thin"}, {"1x1", "1x4", "4x1", "4x4"}, {"lengthwise", "crosswise"}, splits},
       {{"gemm Large whole"}},
       {{"tensor"}, routes}});
}

thread_local std::optional<ProductStrategy> drawn_strategy;

void draw_plan(Case& c) {
  drawn_strategy.reset();
  if (!c.one_in(4)) {
    drawn_strategy = kProductStrategies[c.between(0, kProductStrategies.size() - 1)];
  }
}

ProductPlan follow_drawn_plan(const ProductProblem& problem, const DeviceLimits& real) {
  const DeviceLimits limits = drawn_limits(real);
  return drawn_strategy && can_run(*drawn_strategy, problem, limits)
             ? ProductPlan{*drawn_strategy, limits}
             : plan_products(problem, limits);
}

std::shared_ptr<void> force_plans() {
  return std::make_shared<ForcedProductPlanner>(follow_drawn_plan);
}

// Small, thin and large products.
Results run_kernels(const at::Tensor& x) {
  const at::Tensor square = x.narrow(1, 0, x.size(0));
  const at::Tensor scores = x.flatten().narrow(0, 0, 300 * 300).view({300, 300});
  const at::Tensor small = scores.view({-1, 20, 20});
  Results results;
  for (const auto& [a, b] : {std::pair(small, small), {square, x}, {scores, scores}}) {
    const at::Tensor wide_a = a.to(at::toOpMathType(x.scalar_type()));
    const at::Tensor wide_b = b.to(wide_a.scalar_type());
    const auto [out, record] = native::log_matmul_forward(wide_a, wide_b);
    const auto [log_a, log_b] =
        native::log_matmul_backward(out, wide_a, wide_b, out, record, {true, true});
    const auto [values, indices] = max_matmul(a, b);
    const auto [max_a, max_b] =
        native::max_matmul_backward(out, indices, a.sym_sizes(), b.sym_sizes(), {true, true});
    results.insert(results.end(), {log_matmul(a, b), log_a, log_b, values, indices, max_a, max_b});
  }

  return results;
}

const AddFamily family({.name = "products",
                        .operators = {{"log_matmul", check_log_matmul},
                                      {"max_matmul", check_max_matmul}},
                        .plans = plans,
                        .run_kernels = run_kernels,
                        .force_plans = force_plans,
                        .draw_plan = draw_plan});

}  // namespace
}  // namespace aten_ops::test::property
