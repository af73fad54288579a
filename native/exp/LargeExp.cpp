#include "native/exp/LargeExp.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "dispatch/CombinationStubs.h"
#include "dispatch/ExpStubs.h"
#include "native/core/Device.h"
#include "native/core/Gemm.h"
#include "native/core/PlanLog.h"
#include "native/core/Rows.h"
#include "native/exp/Exponentials.h"
#include "native/exp/Taylor.h"
#include "native/exp/Triangular.h"

// Matrices here are (1, count, n, n), or (2, count, n, n) with their derivatives behind them.
namespace aten_ops::native {
namespace {

void multiply(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right,
              bool accumulates = false) {
  batched_gemm(out[0], left[0], right[0], accumulates);
  if (out.size(0) == 2) {
    batched_gemm(out[1], left[0], right[1], accumulates);
    batched_gemm(out[1], left[1], right[0], /*accumulates=*/true);
  }
}

// The linear combinations of `slices` with each row of the real `coefficients`.
at::Tensor combine(const at::Tensor& slices, const at::Tensor& coefficients) {
  const auto as_real = [](const at::Tensor& x) { return x.is_complex() ? at::view_as_real(x) : x; };
  c10::DimVector shape(slices.sizes());
  shape[0] = coefficients.size(0);
  at::Tensor result = at::empty(shape, slices.options());
  for_each_rows(
      {per_element(as_real(result)), per_element(as_real(slices))}, 0, [&](const Rows& rows) {
        at::native::aten_ops_linear_combination_stub(rows.device.type(), rows, coefficients);
      });
  return result;
}

template <typename T>
class LargeExponentials {
 public:
  // `powers` has room for three, and holds the first.
  explicit LargeExponentials(at::Tensor powers) : powers_(std::move(powers)) {
    make_powers();
    choose_scalings();
  }

  at::Tensor run() {
    if (std::ranges::any_of(scalings_,
                            [](ExpScaling scaling) { return scaling.triangles != kHasBoth; })) {
      arguments_ = powers_[0][0].clone();
    }
    if (std::ranges::any_of(early_, [](int count) { return count > 0; })) {
      powers_[0].mul_(per_matrix([&](int64_t i) { return halved<T>(early_[i]); }));
      make_powers();
    }
    std::vector<T> factors;
    for (const int power : {1, 2, 3}) {
      for (int64_t i = 0; i < count_; ++i) {
        factors.push_back(halved<T>(power * (scalings_[i].squarings - early_[i])));
      }
    }
    powers_.mul_(upload(factors).view({3, 1, count_, 1, 1}));
    at::Tensor x = undo_scaling(evaluate_polynomial());
    if (std::ranges::count(is_finite_, false) > 0) {
      x.mul_(per_matrix([&](int64_t i) { return is_finite_[i] ? 1 : NAN; }));
    }
    return x;
  }

 private:
  template <typename Value>
  at::Tensor upload(const std::vector<Value>& values) const {
    return at::tensor(values, c10::CppTypeToScalarType<Value>::value)
        .to(powers_.device(), /*non_blocking=*/true);
  }

  template <typename Value>
  at::Tensor per_matrix(const Value& value) const {
    std::vector<T> values(count_);
    for (int64_t i = 0; i < count_; ++i) {
      values[i] = value(i);
    }
    return upload(values).view({count_, 1, 1});
  }

  void make_powers() const {
    multiply(powers_[1], powers_[0], powers_[0]);
    multiply(powers_[2], powers_[1], powers_[0]);
  }

  void choose_scalings() {
    const at::Tensor values = powers_.select(1, 0);
    const at::ScalarType widest = c10::promoteTypes(values.scalar_type(), at::kDouble);
    const auto has_entries = [](const at::Tensor& part) { return part.any({1, 2}).unsqueeze(0); };
    const at::Tensor facts =
        at::cat({at::linalg_vector_norm(values, 1, {2}, false, widest).amax(2),
                 has_entries(values[0].triu(1)), has_entries(values[0].tril(-1))})
            .cpu();
    const auto fact = facts.accessor<const double, 2>();
    for (int64_t i = 0; i < count_; ++i) {
      const double norm = fact[0][i];
      is_finite_.push_back(std::isfinite(norm));
      early_.push_back(
          is_finite_[i] ? halvings_below_one(std::ldexp(norm, -Taylor<T>::kSafeExponent)) : 0);
      // Powers that may have overflowed say nothing, and there is no second look at them.
      const auto first = static_cast<T>(std::ldexp(norm, -early_[i]));
      const int late = early_[i] > 0 ? halvings_below_one(first / Taylor<T>::kReach)
                                     : squarings_for<T>(first, fact[1][i], fact[2][i]);
      const int triangles = (fact[3][i] == 0 ? 0 : kHasUpper) | (fact[4][i] == 0 ? 0 : kHasLower);
      scalings_.push_back(is_finite_[i] ? ExpScaling{early_[i] + late, triangles}
                                        : ExpScaling{0, kHasBoth});
    }
  }

  at::Tensor evaluate_polynomial() const {
    constexpr Taylor<T> kTaylor;
    constexpr int kLast = Taylor<T>::kSteps - 1;
    std::vector<T> weights;
    for (int step = 0; step <= kLast; ++step) {
      const auto& own = kTaylor.weights[step];
      weights.insert(weights.end(), {own[1], own[2], step == kLast ? kTaylor.leading : 0});
    }
    const at::Tensor steps = combine(powers_, upload(weights).view({-1, 3}));
    for (int step = kLast; step >= 0; --step) {
      if (step < kLast) {
        multiply(steps[step], steps[step + 1], powers_[2], /*accumulates=*/true);
      }
      steps[step][0].diagonal(0, 1, 2).add_(kTaylor.weights[step][0]);
    }
    return steps[0];
  }

  at::Tensor undo_scaling(at::Tensor x) const {
    const auto [fewest, most] = std::ranges::minmax(scalings_, {}, &ExpScaling::squarings);
    at::Tensor scalings;
    if (arguments_.defined() || fewest.squarings < most.squarings) {
      std::vector<int32_t> words;
      for (const ExpScaling& scaling : scalings_) {
        words.insert(words.end(), {scaling.squarings, scaling.triangles});
      }
      scalings = upload(words).view({count_, 1, 2});
    }
    at::Tensor spare = powers_[0];
    for (int step = 0;; ++step) {
      if (arguments_.defined()) {
        at::native::aten_ops_restore_triangles_stub(x.device().type(), x[0], arguments_, scalings,
                                                    step);
      }
      if (step == most.squarings) {
        return x;
      }
      multiply(spare, x, x);
      if (step < fewest.squarings) {
        std::swap(x, spare);
      } else {
        x = x.where(scalings.narrow(2, 0, 1) <= step, spare);
      }
    }
  }

  at::Tensor powers_;
  int64_t count_ = powers_.size(2);
  at::Tensor arguments_;    // kept only if one is triangular
  std::vector<int> early_;  // the halvings before the powers are taken
  std::vector<bool> is_finite_;
  std::vector<ExpScaling> scalings_;
};

}  // namespace

void large_exp(const at::Tensor& result, const at::Tensor& self, const at::Tensor& direction) {
  const int64_t side = self.size(-1);
  const int64_t small = max_small_side(self.scalar_type());
  TORCH_CHECK(!is_capturing(self.device()), "aten_ops::matrix_exp: expected matrices of at most ",
              small, " x ", small,
              " in a CUDA graph, as larger ones wait for their norms, but got ", side, " x ", side);
  log_plan("matrix_exp", "Large", self.sizes());
  const at::Tensor powers =
      at::empty({3, direction.defined() ? 2 : 1, self.numel() / side / side, side, side},
                self.options().dtype(at::toOpMathType(self.scalar_type())));
  powers[0][0].view(self.sizes()).copy_(self);
  if (direction.defined()) {
    powers[0][1].view(self.sizes()).copy_(direction);
  }
  dispatch_opmath(c10::toRealValueType(powers.scalar_type()), [&]<typename T>() {
    result.copy_(LargeExponentials<T>(powers).run()[-1].view(self.sizes()));
  });
}

}  // namespace aten_ops::native
