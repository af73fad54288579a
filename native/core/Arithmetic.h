#pragma once

#include <ATen/OpMathType.h>

#include <cstdint>
#include <type_traits>

// The types in which sums of products are taken.
namespace aten_ops::native {

// A bool as a number. Any byte but 0 is true.
struct BoolByte {
  uint8_t byte;

  BoolByte() = default;
  explicit constexpr BoolByte(float count) : byte(count != 0 ? 1 : 0) {}
  explicit constexpr operator float() const { return byte != 0 ? 1 : 0; }
};

// Integers are unsigned here, so they wrap; narrower than int, they would be promoted to it. Bools
// are counted in a float, which never wraps back to 0.
template <typename scalar_t>
using SumOf =
    std::conditional_t<std::is_same_v<scalar_t, BoolByte>, float,
                       std::conditional_t<std::is_integral_v<scalar_t> && sizeof(scalar_t) < 4,
                                          uint32_t, at::opmath_type<scalar_t>>>;

}  // namespace aten_ops::native
