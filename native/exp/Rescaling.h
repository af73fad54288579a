#pragma once

#include <cmath>
#include <vector>

#include "native/core/Team.h"
#include "native/exp/Scaling.h"
#include "native/exp/StoredMatrix.h"

// Halving a huge matrix would flush its small entries, and its powers times a huge direction would
// overflow. Both are rescaled by powers of two first, and the result afterwards, which is exact:
// exp(D^-1 A D) is D^-1 exp(A) D, and the derivative is linear in the direction.
namespace aten_ops::native {

template <typename T>
inline constexpr T kHugeNorm = Taylor<T>::kIsSingle ? 0x1p24 : 0x1p200;
template <typename T>
inline constexpr T kHugeDirection = Taylor<T>::kIsSingle ? 0x1p60 : 0x1p500;

// Balancing would hide a triangular matrix's known entries, and a rate matrix's sums.
template <typename T>
constexpr bool needs_balancing(int pattern, T norm) {
  return norm > kHugeNorm<T> && (pattern & (kHasBoth | kLeaks)) == (kHasBoth | kLeaks);
}

template <typename T>
constexpr bool needs_rescaling(int pattern, T norm, bool is_dual) {
  return needs_balancing(pattern, norm) || (pattern & kHasHugeDirection) != 0 ||
         (is_dual && norm > kHugeNorm<T>);
}

inline constexpr int kExponentOfZero = -10000;

inline C10_HOST_DEVICE C10_NOINLINE int exponent_at(const StoredMatrix matrix, int i, int j) {
  const StoredMatrix::Complex entry = matrix(i, j);
  const double size = ::fmax(::fabs(entry.real()), ::fabs(entry.imag()));
  return size > 0 && size < kInfinity<double> ? ::ilogb(size) : kExponentOfZero;
}

// All of a team calls each member, and a team that needs nothing passes a side of 0.
struct Rescaling {
  struct Line {
    int16_t exponent;  // of its entry of D
    int16_t spare;
  };

  Line* lines;        // which the team shares
  int direction = 0;  // the exponent of its largest entry, after balancing

  template <typename Team>
  C10_DEVICE void clear(const Team& team, int side) const {
    team.for_each(side, [&](auto i) { lines[i] = {}; });
    team.sync();
  }

  // Osborne's iteration, on the exponents of the largest entry of each row and column. All lines
  // move at once, by half of what would even them out. Returns whether any has moved.
  template <typename Team>
  C10_DEVICE bool balance(const Team& team, int side, const StoredMatrix& a) const {
    constexpr int kMostSweeps = 64;
    // Shrinking entries further would only make the far ones of the exponential underflow.
    constexpr int kLeastExponent = 4;
    bool has_moved = true;
    for (int sweep = 0; sweep < kMostSweeps && team.any(has_moved); ++sweep) {
      has_moved = false;
      team.for_each(side, [&](auto i) {
        int row = kLeastExponent;
        int column = kLeastExponent;
        for (int j = 0; j < side; ++j) {
          row = std::max(row, exponent_at(a, static_cast<int>(i), j) + shift(i, j));
          column = std::max(column, exponent_at(a, j, static_cast<int>(i)) + shift(j, i));
        }
        lines[i].spare = static_cast<int16_t>((row - column) / 4);
        has_moved |= lines[i].spare != 0;
      });
      team.sync();
      team.for_each(side, [&](auto i) { lines[i].exponent += lines[i].spare; });
      team.sync();
    }
    return std::any_of(lines, lines + side, [](const Line& line) { return line.exponent != 0; });
  }

  template <typename Team>
  C10_DEVICE void measure_direction(const Team& team, int side, const StoredMatrix& e) {
    team.for_each(side, [&](auto i) {
      int largest = kExponentOfZero;
      for (int j = 0; j < side; ++j) {
        largest = std::max(largest, exponent_at(e, static_cast<int>(i), j) + shift(i, j));
      }
      lines[i].spare = static_cast<int16_t>(largest);
    });
    team.sync();
    direction = kExponentOfZero;
    for (int i = 0; i < side; ++i) {
      direction = std::max<int>(direction, lines[i].spare);
    }
  }

  // A real of entry (i, j), on its way in (`sign` 1) or out (-1).
  template <typename T>
  C10_DEVICE void apply(T& real, int64_t i, int64_t j, bool is_derivative, int sign) const {
    real = std::ldexp(real, sign * (shift(i, j) - (is_derivative ? direction : 0)));
  }

 private:
  C10_DEVICE int shift(int64_t i, int64_t j) const { return lines[j].exponent - lines[i].exponent; }
};

#ifndef __CUDACC__
// A Rescaling that one thread finds, and that owns its lines. `direction` may have no data.
class HostRescaling {
 public:
  HostRescaling(int side, const StoredMatrix& a, const StoredMatrix& direction, bool balances)
      : lines_(side) {
    Rescaling rescaling{lines_.data()};
    is_balanced_ = balances && rescaling.balance(OneThread(), side, a);
    if (direction.data != nullptr) {
      rescaling.measure_direction(OneThread(), side, direction);
    }
    direction_ = rescaling.direction;
  }

  int pattern() const { return is_balanced_ ? kIsBalanced : 0; }

  template <typename T>
  void apply(T& real, int64_t i, int64_t j, bool is_derivative, int sign) const {
    Rescaling{lines_.data(), direction_}.apply(real, i, j, is_derivative, sign);
  }

 private:
  struct OneThread : SerialTeam {
    static bool any(bool flag) { return flag; }
  };

  mutable std::vector<Rescaling::Line> lines_;
  int direction_;
  bool is_balanced_;
};
#endif

}  // namespace aten_ops::native
