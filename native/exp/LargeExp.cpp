#include "native/exp/LargeExp.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>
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
#include "native/exp/Rescaling.h"
#include "native/exp/Survey.h"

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
  explicit LargeExponentials(at::Tensor powers) : powers_(std::move(powers)) {}

  at::Tensor run() {
    make_powers();
    rescale_arguments();
    if (any_matrix([](const Survey& a) { return (a.pattern & kHasBoth) != kHasBoth; })) {
      arguments_ = powers_[0][0].clone();
    }
    halve_early();
    choose_scalings();
    at::Tensor x = undo_scaling(evaluate_polynomial());
    rescale(x, -1);
    if (!std::ranges::all_of(surveys_, is_finite)) {
      x.mul_(per_matrix([&](int64_t i) { return is_finite(surveys_[i]) ? 1 : NAN; }));
    }
    return x;
  }

 private:
  static bool is_finite(const Survey& a) { return !std::isnan(a.norms[0]); }
  bool is_dual() const { return powers_.size(1) == 2; }

  template <typename Test>
  bool any_matrix(const Test& test) const {
    return std::ranges::any_of(surveys_, test);
  }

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

  // Also surveys them. Patterns stay those of the arguments as they came.
  void make_powers() {
    multiply(powers_[1], powers_[0], powers_[0]);
    // The CPU can look ahead without waiting.
    const auto is_tiny = [](const Survey& a) {
      return may_stop_early(a) && a.norms[0] <= Taylor<T>::reach_of(2);
    };
    std::vector<Survey> found;
    if (powers_.is_cpu() && !is_dual()) {
      found = survey(powers_.narrow(0, 0, 1));
    }
    if (!found.empty() && std::ranges::all_of(found, is_tiny)) {
      powers_[2].zero_();
    } else {
      multiply(powers_[2], powers_[1], powers_[0]);
      found = survey(powers_);
    }
    for (size_t i = 0; i < surveys_.size(); ++i) {
      found[i].pattern = surveys_[i].pattern;
    }
    surveys_ = std::move(found);
  }

  // This is rare, so the host does it.
  void rescale_arguments() {
    for (int64_t i = 0; i < count_; ++i) {
      int& pattern = surveys_[i].pattern;
      const auto norm = static_cast<T>(surveys_[i].norms[0]);
      if (is_finite(surveys_[i]) && needs_rescaling(pattern, norm, is_dual())) {
        const at::Tensor item = powers_[0].select(1, i).cpu();
        const auto stored = [&](int64_t plane) {
          return StoredMatrix{plane < item.size(0) ? item[plane].const_data_ptr() : nullptr,
                              {side_, 1},
                              item.scalar_type()};
        };
        rescalings_.emplace_back(i, HostRescaling(static_cast<int>(side_), stored(0), stored(1),
                                                  needs_balancing(pattern, norm)));
        pattern |= rescalings_.back().second.pattern();
      }
    }
    if (!rescalings_.empty()) {
      rescale(powers_[0], 1);
      make_powers();
    }
  }

  void rescale(const at::Tensor& x, int sign) const {
    const int64_t reals = x.is_complex() ? 2 : 1;
    for (const auto& [index, rescaling] : rescalings_) {
      const at::Tensor item = x.select(1, index).cpu().clone(at::MemoryFormat::Contiguous);
      auto* real = static_cast<T*>(item.mutable_data_ptr());
      for (int64_t line = 0; line < item.size(0) * side_; ++line) {
        for (int64_t j = 0; j < side_ * reals; ++j) {
          rescaling.apply(*real++, line % side_, j / reals, line >= side_, sign);
        }
      }
      x.select(1, index).copy_(item);
    }
  }

  // Of matrices whose cube may have overflowed.
  void halve_early() {
    std::ranges::transform(surveys_, early_.begin(), [](const Survey& a) {
      return halvings_below_one(std::ldexp(a.norms[0], -Taylor<T>::kSafeExponent));
    });
    if (std::ranges::max(early_) > 0) {
      powers_[0].mul_(per_matrix([&](int64_t i) { return halved<T>(early_[i]); }));
      make_powers();
    }
  }

  // A shorter series keeps only the bound in the norm.
  static bool may_stop_early(const Survey& a) {
    return is_finite(a) && !is_metzler(a.pattern) && (a.pattern & kIsBalanced) == 0;
  }

  static int squarings_to_reach(const Survey& a, double reach) {
    const double unit = Taylor<T>::kReach / reach;
    return squarings_for<T>(a.norms[0] * unit, a.norms[1] * unit * unit,
                            a.norms[2] * unit * unit * unit);
  }

  void choose_scalings() {
    const auto needs_more_steps = [&](const Survey& a) {
      return is_dual() || !may_stop_early(a) ||
             squarings_to_reach(a, Taylor<T>::reach_of(3 * steps_)) > 0;
    };
    while (steps_ < Taylor<T>::kSteps &&
           (std::ranges::max(early_) > 0 || any_matrix(needs_more_steps))) {
      ++steps_;
    }
    std::vector<T> factors(3 * count_, 1);
    for (int64_t i = 0; i < count_; ++i) {
      const Survey& a = surveys_[i];
      if (is_finite(a)) {
        const int needed = early_[i] + squarings_to_reach(a, Taylor<T>::kReach);
        scalings_[i] = scaling_for<T>(a.pattern, a.norms[0], needed, side_, is_dual());
        for (const int power : {1, 2, 3}) {
          factors[(power - 1) * count_ + i] =
              halved<T>(power * (scalings_[i].squarings - early_[i]));
        }
      }
    }
    if (std::ranges::min(factors) < 1) {
      powers_.mul_(upload(factors).view({3, 1, count_, 1, 1}));
    }
  }

  at::Tensor evaluate_polynomial() {
    constexpr Taylor<T> kTaylor;
    const int last = steps_ - 1;
    const T leading = steps_ < Taylor<T>::kSteps ? kTaylor.weights[steps_][0] : kTaylor.leading;
    std::vector<T> weights;
    for (int step = 0; step <= last; ++step) {
      const auto& own = kTaylor.weights[step];
      weights.insert(weights.end(), {own[1], own[2], step == last ? leading : 0});
    }
    const at::Tensor steps = combine(powers_, upload(weights).view({-1, 3}));
    const bool has_upkeep = std::ranges::any_of(
        scalings_, [](const ExpScaling& scaling) { return scaling.upkeep != Upkeep::None; });
    for (int step = last; step >= 0; --step) {
      if (step < last) {
        multiply(steps[step], steps[step + 1], powers_[2], /*accumulates=*/true);
      }
      const at::Tensor diagonals = steps[step][0].diagonal(0, 1, 2);
      if (step == 0 && has_upkeep) {
        excesses_ = diagonals.clone(at::MemoryFormat::Contiguous);
      }
      diagonals.add_(kTaylor.weights[step][0]);
    }
    return steps[0];
  }

  at::Tensor undo_scaling(at::Tensor x) const {
    const auto [fewest, most] = std::ranges::minmax(scalings_, {}, &ExpScaling::squarings);
    const bool mends = arguments_.defined() || excesses_.defined();
    at::Tensor scalings;
    if (mends || fewest.squarings < most.squarings) {
      const auto* words = reinterpret_cast<const int32_t*>(scalings_.data());
      const auto* end = reinterpret_cast<const int32_t*>(scalings_.data() + count_);
      scalings = upload(std::vector(words, end)).view({count_, 1, -1});
    }
    at::Tensor spare = powers_[0];
    for (int step = 0;; ++step) {
      if (mends) {
        const auto data = [](const at::Tensor& t) { return t.defined() ? t.data_ptr() : nullptr; };
        at::native::aten_ops_mend_squarings_stub(
            x.device().type(), LargeSquarings{x.device(), x.scalar_type(), count_, side_, step,
                                              static_cast<const ExpScaling*>(data(scalings)),
                                              data(x), data(excesses_), data(arguments_)});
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
  int64_t side_ = powers_.size(3);
  std::vector<Survey> surveys_;
  std::vector<int> early_ = std::vector<int>(count_);  // the halvings before the powers are taken
  std::vector<std::pair<int64_t, HostRescaling>> rescalings_;  // each with its matrix's index
  std::vector<ExpScaling> scalings_ = std::vector<ExpScaling>(count_);
  int steps_ = 1;         // of Horner's rule
  at::Tensor arguments_;  // kept only if one is triangular
  at::Tensor excesses_;   // and these only if one has upkeep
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
