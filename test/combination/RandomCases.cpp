#include "aten_ops/combination.h"
#include "native/combination/LinearCombination.h"
#include "test/combination/Reference.h"
#include "test/property/Plans.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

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

void check_linear_combination(Case& c) {
  const Shape sizes = c.one_in(2) ? c.shape(3, 4 * c.budget())
                                  : Shape{c.size(17), c.size(17), 8 * c.size(c.budget() / 100)};
  Shape input_shape = c.one_in(4) ? c.shape(c.between(0, 3), sizes[2]) : Shape{sizes[2]};
  input_shape.insert(input_shape.begin(), sizes[1]);
  if (c.one_in(6)) {
    check_integer_combination(c, input_shape, sizes[0]);
    return;
  }
  const at::ScalarType dtype = c.inexact_dtype();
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

Names plans(at::DeviceType device) {
  if (device == at::kCPU) {
    return phrases({{{"combination", "combination_backward"}, {"Slices", "InnerProducts"}}});
  }
  return phrases({{{"combination"}, {"Slices", "Gemm"}},
                  {{"combination_backward"}, {"InnerProducts", "Gemm"}},
                  {{"linear_combination"}, {"Packed", "Packed few", "Shifted", "Strided"}},
                  {{"inner_products"}, {"Packed large", "Packed small", "Strided small"}}});
}

Results run_kernels(const at::Tensor& x) {
  return {linear_combination(x, x.narrow(1, 0, x.size(0))), linear_combination(x.t(), x),
          native::inner_products(x, x.flip(0))};
}

const AddFamily family({.name = "combination",
                        .operators = {{"linear_combination", check_linear_combination}},
                        .plans = plans,
                        .run_kernels = run_kernels});

}  // namespace
}  // namespace aten_ops::test::property
