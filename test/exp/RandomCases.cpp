#include <cmath>

#include "aten_ops/exp.h"
#include "native/exp/Exponentials.h"
#include "native/exp/MatrixExp.h"
#include "test/exp/Reference.h"
#include "test/property/Plans.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test::property {
namespace {

// Sparse rates, whose rows sum to 0 or do not.
void check_rates(Case& c) {
  const at::ScalarType dtype = c.one_of({at::kFloat, at::kDouble});
  const int64_t side = c.one_in(40) ? native::max_small_side(dtype) + 1 : 1 + c.size(20);
  const Shape shape{c.size(400 / side / side), side, side};
  at::Tensor rates = (c.normal(shape) * c.one_of({0.1, 3.0})).exp();
  const at::Tensor sparse = rates * (c.integers(shape, 1, side) == 1);
  rates = c.one_of({sparse, rates.triu(-1).tril(1), rates.triu(1).tril(1) + sparse.triu(1)});
  const at::Tensor diagonal = rates.diagonal(0, 1, 2).zero_();
  diagonal.copy_(c.one_of({-rates.sum(2), -rates.sum(1), c.normal(diagonal.sizes())}));
  rates *= c.one_of({1e-3, 0.1, 0.7, 5.0, 60.0}) /
           rates.abs().sum(1).amax(1).clamp_min(1e-9).view({-1, 1, 1});
  const at::Tensor a = c.place("self", rates, dtype, 1);
  require("result", matches(aten_ops::matrix_exp(a), reference::metzler_exp(a)));
}

// A well conditioned matrix, in units that differ by powers of two from state to state.
void check_badly_scaled(Case& c) {
  const at::ScalarType dtype = c.one_of({at::kFloat, at::kDouble, at::kComplexFloat});
  const int64_t side = c.one_in(40) ? native::max_small_side(dtype) + 1 : 1 + c.size(12);
  const at::Tensor plain =
      (c.normal({side, side}, c10::isComplexType(dtype)) / std::sqrt(side)).to(dtype);
  const int64_t spread = c.one_of({10, 25, 50});
  const at::Tensor units = c.integers({side}, -spread, spread).to(at::kDouble).exp2();
  const at::Tensor similarity = units.unsqueeze(1) / units;
  const at::Tensor result = aten_ops::matrix_exp(c.place("self", plain * similarity, dtype, 0));
  require("result",
          is_near((result.cpu() / similarity).to(dtype), reference::matrix_exp(plain), 300));
}

void check_matrix_exp(Case& c) {
  const at::ScalarType dtype = c.inexact_dtype();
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

Names plans(at::DeviceType device) {
  return phrases(
      {{{"matrix_exp"},
        device == at::kCPU ? Names{"Lanes", "Large"} : Names{"Thread", "Team", "Large"}}});
}

Results run_kernels(const at::Tensor& x) {
  const at::Tensor directions = x.flatten().narrow(0, 0, 300 * 300).view({-1, 20, 20});
  const at::Tensor generators = directions.tanh();
  return {aten_ops::matrix_exp(generators), native::matrix_exp_frechet(generators, directions)};
}

const AddFamily family({.name = "exp",
                        .operators = {{"matrix_exp", check_matrix_exp},
                                      {"matrix_exp of rates", check_rates},
                                      {"matrix_exp, badly scaled", check_badly_scaled}},
                        .plans = plans,
                        .run_kernels = run_kernels});

}  // namespace
}  // namespace aten_ops::test::property
