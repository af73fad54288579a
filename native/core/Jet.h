#pragma once

#include <c10/macros/Macros.h>

#include <array>
#include <cstdint>

namespace aten_ops::native {

inline constexpr int kMaxOrder = 2;

// A number with its derivatives along `Order` directions. Part p is differentiated once along each
// direction whose bit is set in p. So part 0 is the value, and the last is the mixed derivative.
template <int Order>
struct Jet {
  static constexpr int kParts = 1 << Order;

  std::array<double, kParts> parts;

  template <typename Part>
  static C10_DEVICE Jet generate(const Part& part) {
    Jet result;
    for (int p = 0; p < kParts; ++p) {
      result.parts[p] = part(p);
    }
    return result;
  }

  // From memory that holds each part in a plane of its own.
  static C10_DEVICE Jet load(const double* address, int64_t plane) {
    return generate([&](int p) { return address[p * plane]; });
  }

  C10_DEVICE void store(double* address, int64_t plane) const {
    for (int p = 0; p < kParts; ++p) {
      address[p * plane] = parts[p];
    }
  }

  C10_DEVICE double value() const { return parts[0]; }
  C10_DEVICE double last() const { return parts[kParts - 1]; }

  C10_DEVICE Jet operator+(const Jet& other) const {
    return generate([&](int p) { return parts[p] + other.parts[p]; });
  }

  C10_DEVICE Jet operator*(double factor) const {
    return generate([&](int p) { return parts[p] * factor; });
  }

  C10_DEVICE Jet operator*(const Jet& other) const {
    return generate([&](int p) {
      double sum = parts[0] * other.parts[p];
      for (int mine = 1; mine < kParts; ++mine) {
        if ((mine & p) == mine) {
          sum += parts[mine] * other.parts[p ^ mine];
        }
      }
      return sum;
    });
  }

  // f of this, from f and its first two derivatives at the value.
  C10_DEVICE Jet through(double f, double slope, double curvature) const {
    static_assert(Order <= kMaxOrder);
    Jet result = *this * slope;
    result.parts[0] = f;
    if constexpr (Order == 2) {
      result.parts[3] += curvature * parts[1] * parts[2];
    }
    return result;
  }

  C10_DEVICE Jet reciprocal() const {
    const double inverse = 1 / value();
    return through(inverse, -inverse * inverse, 2 * inverse * inverse * inverse);
  }
};

}  // namespace aten_ops::native
