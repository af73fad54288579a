#pragma once

#include <ATen/OpMathType.h>
#include <ATen/core/TensorBase.h>

#include "native/core/Rounding.h"
#include "native/core/Rows.h"

// What the margin loss's kernels share, on either device.
namespace aten_ops::native {

struct MarginCall {
  int64_t p;
  double margin;
  at::TensorBase weight;  // contiguous, or undefined
  int64_t divisor;        // of the sum of the losses
};

enum MarginOperand : uint8_t { kMarginOutput, kScores, kTarget, kLossGrad, kWeightTerm };

// The score above which a class counts, x[y] - margin, as the unrounded sum of two numbers. Near
// it, score - high is exact. So an excess has the right sign and a small relative error, and a
// large common offset does not swallow the margin. `V` is a number or a vector.
template <typename V>
struct Threshold {
  V high;
  V low;

  // `low` is NaN unless `high` is finite: the caller then sets it to 0.
  static C10_HOST_DEVICE Threshold below(V target_score, V margin_high, V margin_low) {
    const V sum = target_score - margin_high;
    return {sum, rounding_of_sum(target_score, -margin_high, sum) - margin_low};
  }

  C10_HOST_DEVICE V excess(V score) const { return (score - high) - low; }
};

template <typename scalar_t>
class Margin {
  using T = at::opmath_type<scalar_t>;

 public:
  T high;  // the margin is high + low
  T low;
  bool is_squared;
  int64_t classes;

  Margin(const Rows& rows, const MarginCall& call)
      : high(static_cast<T>(call.margin)),
        low(static_cast<T>(call.margin - high)),
        is_squared(call.p == 2),
        classes(rows.length),
        weight_(call.weight.defined() ? call.weight.const_data_ptr<scalar_t>() : nullptr),
        grad_scale_(static_cast<T>(1.0 / classes / call.divisor)),
        output_step_(rows.steps[kMarginOutput]),
        score_step_(rows.steps[kScores]),
        output_type_(rows.dtypes[kMarginOutput]),
        target_type_(rows.dtypes[kTarget]),
        wants_weight_term_(rows.data[kWeightTerm] != nullptr) {}

  // Unchecked.
  C10_HOST_DEVICE int64_t target(const Row& row) const {
    return row.load_index(kTarget, target_type_);
  }

  C10_HOST_DEVICE T score(const Row& row, int64_t index) const {
    return row.operand<const scalar_t>(kScores)[index * score_step_];
  }

  C10_HOST_DEVICE bool has_weight() const { return weight_ != nullptr; }

  C10_HOST_DEVICE T weight(const Row& row) const {
    return has_weight() ? static_cast<T>(weight_[target(row)]) : T(1);
  }

  C10_HOST_DEVICE void store_loss(const Row& row, T loss) const {
    row.store_result(loss, output_type_);
  }

  // A score's gradient is this times 1 or its excess, if it has any.
  C10_HOST_DEVICE T slope(const Row& row) const {
    return scaled_grad(row) * (is_squared ? 2 : 1) * weight(row);
  }

  C10_HOST_DEVICE void store_target_gradient(const Row& row, T gradient) const {
    row.operand<scalar_t>(kMarginOutput)[target(row) * output_step_] =
        static_cast<scalar_t>(gradient);
  }

  C10_HOST_DEVICE bool wants_weight_term() const { return wants_weight_term_; }

  C10_HOST_DEVICE void store_weight_term(const Row& row, T hinges) const {
    *row.operand<T>(kWeightTerm) = hinges * scaled_grad(row);
  }

 private:
  C10_HOST_DEVICE T scaled_grad(const Row& row) const {
    return static_cast<T>(*row.operand<const scalar_t>(kLossGrad)) * grad_scale_;
  }

  const scalar_t* weight_;
  T grad_scale_;
  int64_t output_step_;
  int64_t score_step_;
  c10::ScalarType output_type_;
  c10::ScalarType target_type_;
  bool wants_weight_term_;
};

// What backward reduces a row, or a part of one, to.
template <typename V>
struct MarginSums {
  V target_gradient;
  V hinges;  // 0 unless the weight's term is wanted
};

}  // namespace aten_ops::native
