#pragma once

#include <numbers>

#include "native/core/Limits.h"
#include "native/cuda/device/Math.cuh"

namespace aten_ops::native::cuda {

// exp((logit - top) / temperature), which is 1 also where both are +inf.
template <typename T>
struct Weigh {
  static constexpr bool kIsFloat = std::is_same_v<T, float>;

  T top;
  T scale;

  static __device__ Weigh at(T temperature) {
    return {0, (kIsFloat ? std::numbers::log2e_v<T> : 1) / temperature};
  }

  // Where the top is -inf, all weights are 0.
  __device__ Weigh below(T given_top) const { return {::fmax(given_top, -kLargest<T>), scale}; }

  __device__ T operator()(T logit) const {
    const T exponent = ::fmin((logit - top) * scale, T(0));
    if constexpr (kIsFloat) {
      return exp2_approx(exponent);
    } else {
      return Math<T>::gradual_exp(exponent);
    }
  }
};

}  // namespace aten_ops::native::cuda
