#pragma once

#include <limits>

// As constants, which device code can use too.
namespace aten_ops::native {

template <typename T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <typename T>
inline constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();
template <typename T>
inline constexpr T kLargest = std::numeric_limits<T>::max();

}  // namespace aten_ops::native
