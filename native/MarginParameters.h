#pragma once

#include <ATen/OpMathType.h>
#include <ATen/core/TensorBase.h>

#include "native/Rows.h"

namespace aten_ops::native {

// What the margin loss's kernels need to know of a call, on either device.
template <typename scalar_t>
class MarginParameters {
  using T = at::opmath_type<scalar_t>;

 public:
  T margin;
  bool is_squared;
  int64_t classes;

  MarginParameters(const Rows& rows, int64_t p, double margin_value, const at::TensorBase& weight)
      : margin(static_cast<T>(margin_value)),
        is_squared(p == 2),
        classes(rows.length),
        weight_(weight.defined() ? weight.const_data_ptr<scalar_t>() : nullptr),
        class_step_(rows.steps[1]),
        target_type_(rows.dtypes[2]),
        result_type_(rows.dtypes[0]) {}

  // Unchecked.
  C10_HOST_DEVICE int64_t target(const Row& row) const { return row.load_index(2, target_type_); }

  C10_HOST_DEVICE T score(const Row& row, int64_t index) const {
    return row.operand<const scalar_t>(1)[index * class_step_];
  }

  C10_HOST_DEVICE void store_loss(const Row& row, int64_t target_class, T hinges) const {
    const T weight = weight_ == nullptr ? T(1) : static_cast<T>(weight_[target_class]);
    row.store_result(hinges / static_cast<T>(classes) * weight, result_type_);
  }

 private:
  const scalar_t* weight_;
  int64_t class_step_;
  c10::ScalarType target_type_;
  c10::ScalarType result_type_;
};

}  // namespace aten_ops::native
