#pragma once

#include "native/cuda/rows/RowOp.cuh"
#include "native/losses/Margin.h"

namespace aten_ops::native::cuda {

// As it never returns, its callers need not save their registers.
[[noreturn]] inline __device__ __noinline__ void report_bad_target(int64_t target,
                                                                   int64_t classes) {
  printf("aten_ops::multi_margin_loss: expected target to be in [0, %lld), but got %lld\n",
         static_cast<long long>(classes), static_cast<long long>(target));
  CUDA_KERNEL_ASSERT_MSG(false, "aten_ops::multi_margin_loss: target is out of range");
  __trap();
  __builtin_unreachable();
}

// The hinges of one row of scores, in its part from `origin` on. This checks the row's target.
template <typename scalar_t>
class Hinges {
  using T = Opmath<scalar_t>;

 public:
  __device__ Hinges(const Margin<scalar_t>& margin, const Row& row, int64_t origin)
      : is_squared_(margin.is_squared) {
    const int64_t target = margin.target(row);
    if (target < 0 || target >= margin.classes) {
      report_bad_target(target, margin.classes);
    }
    threshold_ = Threshold<T>::below(margin.score(row, target), margin.high, margin.low);
    threshold_.low = ::fabs(threshold_.high) < kInfinity<T> ? threshold_.low : T(0);
    // No part is as long as INT32_MAX, so a target outside this one matches no j.
    target_ = static_cast<int>(::min(static_cast<uint64_t>(target - origin),
                                     uint64_t{std::numeric_limits<int32_t>::max()}));
  }

  // Of the slice's classes other than the target, each to the power p.
  template <typename Slice>
  __device__ T sum(const Slice& slice) const {
    return slice.sum([&](int j, T score) {
      const T value = j == target_ ? T(0) : hinge(score);
      return is_squared_ ? value * value : value;
    });
  }

  // The derivative of a class's term, over p.
  __device__ T derivative(T score) const {
    const T value = hinge(score);
    return !is_squared_ && value > 0 ? T(1) : value;
  }

  template <typename Slice>
  __device__ T sum_of_derivatives(const Slice& slice) const {
    return slice.sum([&](int j, T score) { return j == target_ ? T(0) : derivative(score); });
  }

 private:
  __device__ T hinge(T score) const { return at_least(threshold_.excess(score), T(0)); }

  Threshold<T> threshold_;
  int target_;
  bool is_squared_;
};

}  // namespace aten_ops::native::cuda
