#pragma once

#include <ATen/OpMathType.h>
#include <ATen/core/TensorBase.h>

#include "native/core/Elements.h"
#include "native/core/OptionalData.h"
#include "native/core/Rows.h"
#include "native/core/Targets.h"

// The operands of the margin loss's kernels, on either device.
namespace aten_ops::native {

struct MarginCall {
  int64_t p;
  double margin;
  at::TensorBase weight;  // contiguous, or undefined
  int64_t divisor;        // of the sum of the losses
};

enum MarginOperand : uint8_t { kMarginOutput, kScores, kTarget, kLossGrad, kWeightTerm };

// `Dtype` is StaticDtype or DynamicDtype, for the scores and all that shares their dtype.
template <typename Dtype>
class Margin {
  using T = at::opmath_type<typename Dtype::Scalar>;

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
        weight_(data_or_null(call.weight)),
        grad_scale_(static_cast<T>(1.0 / classes / call.divisor)),
        output_step_(rows.steps[kMarginOutput]),
        score_step_(rows.steps[kScores]),
        output_type_(rows.dtypes[kMarginOutput]),
        target_type_(rows.dtypes[kTarget]),
        wants_weight_term_(rows.data[kWeightTerm] != nullptr),
        score_type_(rows.dtypes[kScores]) {}

  // Unchecked.
  C10_HOST_DEVICE int64_t target(const Row& row) const {
    return row.load_index(kTarget, target_type_);
  }

  // The host has checked the targets of a CPU tensor.
  C10_DEVICE int64_t checked_target(const Row& row) const {
    const int64_t index = target(row);
    assert_target(index, classes, "aten_ops::multi_margin_loss: target is out of range");
    return index;
  }

  C10_HOST_DEVICE T score(const Row& row, int64_t index) const {
    return Dtype::load(row.data[kScores], index * score_step_, score_type_);
  }

  C10_HOST_DEVICE bool has_weight() const { return weight_ != nullptr; }

  C10_HOST_DEVICE T weight(const Row& row) const {
    return has_weight() ? Dtype::load(weight_, target(row), score_type_) : T(1);
  }

  C10_HOST_DEVICE void store_loss(const Row& row, T loss) const {
    DynamicDtype<T>::store(row.data[kMarginOutput], 0, output_type_, loss);
  }

  // A score's gradient is this times 1 or its excess, if it has any.
  C10_HOST_DEVICE T slope(const Row& row) const {
    return scaled_grad(row) * (is_squared ? 2 : 1) * weight(row);
  }

  C10_HOST_DEVICE void store_target_gradient(const Row& row, T gradient) const {
    Dtype::store(row.data[kMarginOutput], target(row) * output_step_, score_type_, gradient);
  }

  C10_HOST_DEVICE bool wants_weight_term() const { return wants_weight_term_; }

  C10_HOST_DEVICE void store_weight_term(const Row& row, T hinges) const {
    *row.operand<T>(kWeightTerm) = hinges * scaled_grad(row);
  }

 private:
  C10_HOST_DEVICE T scaled_grad(const Row& row) const {
    return Dtype::load(row.data[kLossGrad], 0, score_type_) * grad_scale_;
  }

  const void* weight_;
  T grad_scale_;
  int64_t output_step_;
  int64_t score_step_;
  c10::ScalarType output_type_;
  c10::ScalarType target_type_;
  bool wants_weight_term_;
  c10::ScalarType score_type_;
};

}  // namespace aten_ops::native
