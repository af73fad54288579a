#pragma once

#include <cmath>
#include <numbers>

#include "native/exp/Taylor.h"

// How a matrix is taken from its Taylor polynomial to its exponential. See docs/matrix_exp.md.
namespace aten_ops::native {

// What is found out about a matrix, as bits.
enum Pattern : uint8_t {
  kHasUpper = 1,  // a strict triangle has an entry that is not 0
  kHasLower = 2,
  kHasBoth = 3,
  kHasSigns = 4,  // an entry off the diagonal is negative, or any is not real
  kRowLeaks = 8,  // a row does not sum to 0, or nobody has looked
  kColumnLeaks = 16,
  kLeaks = 24,
  kHasHugeDirection = 32,
  kIsBalanced = 64,
  kOrdinary = kHasBoth | kHasSigns | kLeaks,
};

// Gathers the bits that the values of single Numbers tell.
struct PatternOfEntries {
  bool has_upper = false;
  bool has_lower = false;
  bool has_signs = false;

  // `above` is the entry's column less its row.
  template <typename N>
  C10_HOST_DEVICE void add(const N& entry, int above) {
    has_upper |= (above > 0) & (entry.magnitude() != 0);
    has_lower |= (above < 0) & (entry.magnitude() != 0);
    has_signs |=
        ((above != 0) & (entry.parts[0] < 0)) | (N::kIsComplex && entry.parts[N::kReals - 1] != 0);
  }

  constexpr int bits() const {
    return (has_upper ? kHasUpper : 0) | (has_lower ? kHasLower : 0) | (has_signs ? kHasSigns : 0);
  }
};

// A Metzler matrix has no negative entry off the diagonal, and so none in its exponential. Diagonal
// ones have no need to be counted among them.
constexpr bool is_metzler(int pattern) {
  return (pattern & kHasSigns) == 0 && (pattern & kHasBoth) != 0;
}

// Up to this norm, the squarings are too few to take sums far from 1.
inline constexpr int kLeastNormToConserve = 8;

// Whether a matrix may need more than its polynomial and the squarings.
template <typename T>
constexpr bool is_unusual(int pattern, T norm) {
  return pattern != kOrdinary || norm > 512;
}

// What is done between the squarings. See Upkeep.h.
// NOLINTNEXTLINE(performance-enum-size): an ExpScaling is also read as a row of int32
enum class Upkeep : int32_t { None, Diagonal, Rows, Columns };

// By default, that of a matrix that is not finite.
struct ExpScaling {
  int32_t squarings = 0;
  int32_t restorations = -1;  // Triangular's entries are put back when at most so many are left
  int32_t triangles = kHasBoth;
  Upkeep upkeep = Upkeep::None;
};

constexpr bool is_conserving(const ExpScaling& scaling) {
  return scaling.upkeep == Upkeep::Rows || scaling.upkeep == Upkeep::Columns;
}

// These two take the squarings that are left. Every other one is often enough to normalise.
constexpr bool is_due_to_normalize(const ExpScaling& scaling, int left) {
  return is_conserving(scaling) && left >= 0 && left % 2 == 0;
}

constexpr bool is_due_to_restore(const ExpScaling& scaling, int left) {
  return 0 <= left && left <= scaling.restorations;
}

// The squarings after which each entry of a Metzler matrix's exponential has its own digits, if
// paths between states have up to `hops` steps. With N = 2^squarings and the degree m, an entry
// that starts t^d and changes at `rate` is off by the sum over j of C(d, j) rate^(m+1-j) /
// (m+1-j)!, over N^m.
template <typename T>
C10_HOST_DEVICE int squarings_for_paths(T norm, T rate, T hops) {
  constexpr int kDegree = Taylor<T>::kDegree;
  constexpr T kTolerance = Taylor<T>::kIsSingle ? 3e-4 : 3e-10;
  if (hops > kDegree) {
    // Longer paths weigh less than e^norm norm^d / d!, which is below e^-kDepth from d = depth / W
    // on. Here W is Lambert's function, in Winitzki's approximation.
    constexpr T kDepth = Taylor<T>::kIsSingle ? 70 : 460;
    const T depth = kDepth + norm;
    const T log = std::log(1 + depth / (std::numbers::e_v<T> * norm + T(1e-30)));
    hops = std::min(hops, depth / (log * (1 - std::log(1 + log) / (2 + log))));
  }
  T choices = 1;
  T error = 1;
  for (int j = 1; j <= kDegree + 1; ++j) {
    choices *= std::max(hops - T(j - 1), T(0)) * (T(1) / T(j));
    error = error * rate * (T(1) / T(kDegree + 2 - j)) + choices;
  }
  return (halvings_below_one(error * (1 / kTolerance)) + kDegree - 1) / kDegree;
}

// `needed` is the squarings that the norm of the result needs. A derivative has paths that are
// twice as long.
template <typename T>
C10_HOST_DEVICE ExpScaling scaling_for(int pattern, T norm, int needed, int64_t side,
                                       bool is_dual) {
  const bool is_balanced = (pattern & kIsBalanced) != 0;
  int squarings = needed;
  if (is_metzler(pattern) || is_balanced) {
    // Entries are promised their digits up to a norm of 100.
    const T size = std::min(norm, T(128));
    const T rate = std::min(size, Taylor<T>::kReach * T(2 << std::min(needed, 7)));
    const auto hops = static_cast<T>(is_dual ? 2 * side - 1 : side - 1);
    // A small entry of a balanced matrix may turn out the largest, which needs all of its digits.
    squarings = std::max(needed, squarings_for_paths(size, rate, hops) + (is_balanced ? 2 : 0));
  }
  // Tracking the diagonal pays where some of it stays near 1 through many squarings. That is likely
  // with extra ones, with very many, with rates, and with a norm far above the powers'.
  const bool is_overscaled = (squarings > needed && squarings > 2) || needed > 25 ||
                             (needed > 4 && (is_metzler(pattern) || norm > T(32 << needed)));
  const int triangles = pattern & kHasBoth;
  return {.squarings = squarings,
          .restorations = triangles == kHasBoth ? -1 : needed,
          .triangles = triangles,
          .upkeep = (pattern & kRowLeaks) == 0      ? Upkeep::Rows
                    : (pattern & kColumnLeaks) == 0 ? Upkeep::Columns
                    : is_overscaled || is_balanced  ? Upkeep::Diagonal
                                                    : Upkeep::None};
}

}  // namespace aten_ops::native
