#pragma once

#include <c10/macros/Macros.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

// exp(A) is a Taylor polynomial of A / 2^s, squared s times. See docs/matrix_exp.md.
namespace aten_ops::native {

template <typename T>
struct Taylor {
  static constexpr bool kIsSingle = std::is_same_v<T, float>;
  static constexpr int kDegree = kIsSingle ? 9 : 18;
  // Up to this size of the argument, truncation is a backward error below one rounding.
  static constexpr T kReach = kIsSingle ? 0.779 : 1.09;
  // The cube of a matrix whose norm is below 2 to this power cannot overflow.
  static constexpr int kSafeExponent = kIsSingle ? 40 : 336;

  // Horner's rule in the cube, from the last step down:
  //   P = P A^3 + weights[step][2] A^2 + weights[step][1] A + weights[step][0] I,
  // which starts from P = leading I.
  static constexpr int kSteps = kDegree / 3;
  std::array<std::array<T, 3>, kSteps> weights{};
  T leading = 0;

  // The reach of the series up to a lower degree.
  static double reach_of(int degree) {
    return 0.9 *
           std::pow(std::tgamma(degree + 2) * std::numeric_limits<T>::epsilon() / 2, 1.0 / degree);
  }

  constexpr Taylor() {
    double factorial = 1;
    for (int power = 0; power < kDegree; factorial *= ++power) {
      weights[power / 3][power % 3] = static_cast<T>(1 / factorial);
    }
    leading = static_cast<T>(1 / factorial);
  }
};

template <typename T>
using BitsOf = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;

// 2^-count, which is a normal number.
template <typename T>
C10_HOST_DEVICE T halved(int count) {
  using Limits = std::numeric_limits<T>;
  const auto bits = static_cast<BitsOf<T>>(Limits::max_exponent - 1 - count)
                    << (Limits::digits - 1);
  T result = 0;
  memcpy(&result, &bits, sizeof(T));
  return result;
}

// How many halvings take `value`, which is not negative, below 1. NaN takes none.
template <typename T>
C10_HOST_DEVICE int halvings_below_one(T value) {
  using Limits = std::numeric_limits<T>;
  BitsOf<T> bits = 0;
  memcpy(&bits, &value, sizeof(T));
  return value >= 1 ? static_cast<int>(bits >> (Limits::digits - 1)) - Limits::max_exponent + 2 : 0;
}

// From the 1-norms of A, A^2 and A^3. Each of two sizes bounds the growth of all higher powers, and
// for a matrix with a large entry either can be far below the norm.
template <typename T>
C10_HOST_DEVICE int squarings_for(T first, T second, T third) {
  constexpr T kUnit = 1 / Taylor<T>::kReach;
  const int by_square = (halvings_below_one(second * (kUnit * kUnit)) + 1) / 2;
  const int by_cube = std::max((halvings_below_one(third * (kUnit * kUnit * kUnit)) + 2) / 3,
                               halvings_below_one(second / first * kUnit));
  return std::min(by_square, by_cube);
}

// The first norm is taken of the matrix halved this often, so that it is finite if the entries are.
inline constexpr int kNormHalvings = 8;

// The halvings that make the cube safe, from that norm. They too are undone by squarings.
template <typename T>
C10_HOST_DEVICE int halvings_before_powers(T halved_norm) {
  return halvings_below_one(halved_norm * halved<T>(Taylor<T>::kSafeExponent - kNormHalvings));
}

}  // namespace aten_ops::native
