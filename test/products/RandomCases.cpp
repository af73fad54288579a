#include <cmath>

#include "aten_ops/aten_ops.h"
#include "native/exp/Exponentials.h"
#include "test/property/Case.h"
#include "test/support/Derivatives.h"
#include "test/support/References.h"

namespace aten_ops::test::property {
namespace {

at::ScalarType inexact_dtype(Case& c) {
  return c.one_in(4) ? c.one_of({at::kComplexFloat, at::kComplexDouble}) : c.floating_dtype();
}

// Stock int64 arithmetic wraps, and so does the conversion back.
void check_integer_combination(Case& c, const Shape& input_shape, int64_t outputs) {
  const at::ScalarType dtype =
      c.one_of({at::kBool, at::kByte, at::kChar, at::kShort, at::kInt, at::kLong});
  const auto draw = [&](const char* name, at::IntArrayRef shape) {
    const at::Tensor values = c.integers(shape, -(int64_t{1} << 28), int64_t{1} << 28);
    return c.place(name, dtype == at::kBool ? values % 3 == 0 : values, dtype);
  };
  const at::Tensor x = draw("input", input_shape);
  const at::Tensor coefficients = draw("coefficients", {outputs, input_shape[0]});
  const at::Tensor sums =
      coefficients.cpu().to(at::kLong).mm(x.cpu().to(at::kLong).reshape({input_shape[0], -1}));
  require_equal("result", linear_combination(x, coefficients).view({outputs, -1}), sums.to(dtype));
}

// The operands of log_matmul or max_matmul. Their batch dimensions broadcast.
std::array<at::Tensor, 2> draw_operands(Case& c) {
  Shape sizes = c.shape(4, 2 * c.budget());
  if (c.one_in(c.is_cuda() ? 10 : 50)) {
    // These fill tiles, and one size is long enough for several blocks to share a sum.
    sizes = {1, c.between(52, 64), c.between(52, 64), c.between(52, 64)};
    sizes[c.between(1, 3)] = c.one_in(2) ? c.between(97, 130) : c.between(512, 540);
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

void require_gradients(const std::vector<at::Tensor>& actual,
                       const std::array<Expected, 2>& expected) {
  require("first gradient", matches(actual[0], expected[0]));
  require("second gradient", matches(actual[1], expected[1]));
}

}  // namespace

void check_linear_combination(Case& c) {
  const Shape sizes = c.one_in(2) ? c.shape(3, 4 * c.budget())
                                  : Shape{c.size(17), c.size(17), 8 * c.size(c.budget() / 100)};
  Shape input_shape = c.one_in(4) ? c.shape(c.between(0, 3), sizes[2]) : Shape{sizes[2]};
  input_shape.insert(input_shape.begin(), sizes[1]);
  if (c.one_in(6)) {
    check_integer_combination(c, input_shape, sizes[0]);
    return;
  }
  const at::ScalarType dtype = inexact_dtype(c);
  const at::ScalarType other = c.one_in(3) ? c10::toRealValueType(dtype) : dtype;
  at::Tensor values = c.normal(input_shape, c10::isComplexType(dtype));
  if (!values.is_complex() && c.one_in(6)) {
    values = c.sprinkle(values, c.one_of({0.0, -kInf, kInf, kNaN}));
  }
  const at::Tensor x = leaf(c.place("input", values, dtype));
  const at::Tensor coefficients = leaf(
      c.place("coefficients", c.normal({sizes[0], sizes[1]}, c10::isComplexType(other)), other));

  const at::Tensor y = linear_combination(x, coefficients);
  require("result", matches(y.detach(), reference::linear_combination(x, coefficients)));
  const at::Tensor grad = c.gradient_for(y);
  require_gradients(gradients(y, std::array{x, coefficients}, grad),
                    reference::linear_combination_backward(grad, x, coefficients));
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

void check_matrix_exp(Case& c) {
  const at::ScalarType dtype = inexact_dtype(c);
  const int64_t largest_small = native::max_small_side(dtype);
  const int64_t side = c.one_in(40) ? largest_small + c.between(-2, 2) : c.size(20);
  Shape shape = c.shape(c.between(0, 2), std::max<int64_t>(400 / side / side, 1));
  shape.insert(shape.end(), {side, side});

  // Such matrices are well conditioned, and within the reach of the reference.
  at::Tensor values = c.normal(shape, c10::isComplexType(dtype));
  values *= c.one_of({0.0, 1e-4, 0.3, 1.0, 1.5}) / std::sqrt(static_cast<double>(side));
  values = c.one_of(
      {values, values, values.triu(), values.tril(), values.triu().tril(), values - values.mH()});
  const at::Tensor a = leaf(c.place("self", values, dtype, values.dim() - 2));
  const at::Tensor y = aten_ops::matrix_exp(a);
  require("result", is_near(y.detach(), reference::matrix_exp(a)));
  const at::Tensor grad = c.gradient_for(y);
  require("gradient",
          is_near(gradient(y, a, grad), reference::matrix_exp_frechet(a.detach().mH(), grad), 100));

  if (c.one_in(4)) {
    const at::Tensor spoilt = c.sprinkle(a.detach().cpu(), c.one_of({-kInf, kInf, kNaN}));
    const at::Tensor is_clean = spoilt.isfinite().flatten(-2).all(-1).unsqueeze(-1).unsqueeze(-1);
    const at::Tensor result = aten_ops::matrix_exp(c.place("spoilt", spoilt, dtype, 0)).cpu();
    require_equal("NaN", result.isnan(), is_clean.logical_not().expand(shape));
    const at::Tensor expected = reference::matrix_exp(a);
    require("neighbours of NaN",
            is_near(result.where(is_clean, y.detach().cpu()).contiguous(), expected));
  }
}

}  // namespace aten_ops::test::property
