#pragma once

#include <ATen/OpMathType.h>
#include <c10/macros/Macros.h>

// Two ways to read and write single elements of a floating tensor, as values of the compute type.
namespace aten_ops::native {

// The dtype is compiled in, as a GPU kernel needs it to be for its other loads.
template <typename scalar_t>
struct StaticDtype {
  using Scalar = scalar_t;
  using T = at::opmath_type<scalar_t>;

  static C10_HOST_DEVICE T load(const void* data, int64_t index, c10::ScalarType /*dtype*/) {
    return static_cast<T>(static_cast<const scalar_t*>(data)[index]);
  }

  static C10_HOST_DEVICE void store(void* data, int64_t index, c10::ScalarType /*dtype*/, T value) {
    static_cast<scalar_t*>(data)[index] = static_cast<scalar_t>(value);
  }
};

// The dtype is T, or a 16-bit type. That costs a branch an element, and saves a kernel a dtype.
template <typename T>
struct DynamicDtype {
  using Scalar = T;

  static C10_HOST_DEVICE T load(const void* data, int64_t index, c10::ScalarType dtype) {
    if (dtype == c10::CppTypeToScalarType<T>::value) {
      return StaticDtype<T>::load(data, index, dtype);
    }
    return dtype == c10::kHalf ? StaticDtype<c10::Half>::load(data, index, dtype)
                               : StaticDtype<c10::BFloat16>::load(data, index, dtype);
  }

  static C10_HOST_DEVICE void store(void* data, int64_t index, c10::ScalarType dtype, T value) {
    if (dtype == c10::kHalf) {
      StaticDtype<c10::Half>::store(data, index, dtype, static_cast<float>(value));
    } else if (dtype == c10::kBFloat16) {
      StaticDtype<c10::BFloat16>::store(data, index, dtype, static_cast<float>(value));
    } else {
      StaticDtype<T>::store(data, index, dtype, value);
    }
  }
};

}  // namespace aten_ops::native
