#include "test/support/Bounds.h"

#include <ATen/ops/tensor.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>
#include <iomanip>

namespace aten_ops::test {

testing::AssertionResult matches(const at::Tensor& actual, const Expected& expected) {
  if (actual.sizes() != expected.values.sizes() || !actual.is_contiguous()) {
    return testing::AssertionFailure()
           << "expected a contiguous " << expected.values.sizes() << ", but got " << actual.sizes()
           << " with strides " << actual.strides();
  }
  if (actual.is_complex()) {
    return matches(
        at::view_as_real(actual),
        {at::view_as_real(expected.values.to(at::kComplexDouble)), expected.bounds.unsqueeze(-1)});
  }
  // Rounding is monotonic: one rounding of a value within the bounds lies between these two.
  const at::ScalarType dtype = actual.scalar_type();
  const at::ScalarType rounded_to = actual.element_size() == 2 ? dtype : at::kDouble;
  const at::Tensor bounds = expected.bounds.nan_to_num(0, 0) * (dtype == at::kDouble ? 0x1p-29 : 1);
  const auto as_doubles = [&](const at::Tensor& tensor) {
    const at::Tensor rounded = tensor.cpu().to(rounded_to).to(at::kDouble);
    // A value beyond the dtype's range rounds to an infinity.
    const at::Tensor stored = rounded.to(dtype);
    return rounded.where(stored.isfinite(), stored).contiguous();
  };
  const at::Tensor lowest = as_doubles(expected.values - bounds);
  const at::Tensor highest = as_doubles(expected.values + bounds);
  const at::Tensor results = as_doubles(actual);

  const auto* low = lowest.const_data_ptr<double>();
  const auto* high = highest.const_data_ptr<double>();
  const auto* result = results.const_data_ptr<double>();
  for (int64_t i = 0, count = results.numel(); i < count; ++i) {
    const bool is_right =
        std::isnan(low[i]) ? std::isnan(result[i]) : low[i] <= result[i] && result[i] <= high[i];
    if (!is_right) {
      return testing::AssertionFailure()
             << std::setprecision(17) << "element " << i << " of " << actual.sizes() << " is "
             << result[i] << ", not in [" << low[i] << ", " << high[i] << "]";
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult is_near(const at::Tensor& actual, const at::Tensor& expected,
                                 double epsilons) {
  const at::ScalarType dtype = c10::toRealValueType(actual.scalar_type());
  const double epsilon = dtype == at::kDouble ? 0x1p-52 : 0x1p-23;
  const double rounding = dtype == at::kHalf ? 0x1p-11 : dtype == at::kBFloat16 ? 0x1p-8 : 0;
  const auto one_norm = [](const at::Tensor& matrices) { return matrices.abs().sum(-2).amax(-1); };
  const at::Tensor errors =
      one_norm(actual.cpu().to(at::kComplexDouble) - expected) / one_norm(expected);
  if (actual.is_contiguous() && errors.le(epsilons * epsilon + rounding).all().item<bool>()) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "off by " << errors.max().item<double>() / epsilon << " epsilons";
}

testing::AssertionResult holds(const at::Tensor& actual, at::ArrayRef<double> values) {
  const at::Tensor exact = at::tensor(values, at::kDouble)
                               .to(c10::toRealValueType(actual.scalar_type()))
                               .to(at::kDouble);
  return matches(actual.reshape(-1), {exact, at::zeros_like(exact)});
}

}  // namespace aten_ops::test
