#pragma once

#include "native/core/Limits.h"
#include "native/core/Matrix.h"
#include "native/core/Rounding.h"
#include "native/exp/Number.h"

// A squaring doubles the error of an eigenvalue near 1, so s of them multiply a rounding by 2^s.
// These keep that from happening, at the cost of one pass over a line of the matrix. They take a
// matrix of Numbers, and one line of it. Lines may be worked on at the same time.
namespace aten_ops::native {

template <typename Mask>
C10_HOST_DEVICE bool holds_anywhere(const Mask& mask) {
  if constexpr (std::is_integral_v<Mask>) {
    return mask != 0;
  } else {
    return mask.zero_mask() != (1 << Mask::size()) - 1;
  }
}

template <typename Mask, typename R>
C10_HOST_DEVICE R choose(const Mask& mask, const R& if_set, const R& otherwise) {
  if constexpr (std::is_integral_v<Mask>) {
    return mask != 0 ? if_set : otherwise;
  } else {
    return R::blendv(otherwise, if_set, mask);
  }
}

// Who walks a line: here one thread. Several would take every `step`-th entry from `first` on.
struct WholeLine {
  static constexpr int first = 0;
  static constexpr int step = 1;

  template <typename R>
  static C10_HOST_DEVICE R sum(const R& own) {
    return own;
  }
  static C10_HOST_DEVICE int merge_bits(int own) { return own; }
  static C10_HOST_DEVICE void sync() {}
};

// How far from 0 the sum of a rate matrix's row may be, in epsilons of its diagonal entry. That
// allows for a diagonal that was computed as a sum, and is within the error bound.
inline constexpr int kLeakEpsilons = 3;

// Whether row i of the argument sums to 0. T is the type of a lane.
template <typename T, typename N, typename Walker = WholeLine>
C10_HOST_DEVICE auto conserves(const Matrix<N>& a, int side, int i, Walker walker = {}) {
  using R = typename N::Real;
  R sum(0);
  R lost(0);
  for (int j = walker.first; j < side; j += walker.step) {
    const R term = a.at(i, j)->parts[0];
    const R next = sum + term;
    lost = lost + rounding_of_sum(sum, term, next);
    sum = next;
  }
  return N::absolute(walker.sum(sum + lost)) <=
         a.at(i, i)->magnitude() * R(kLeakEpsilons * std::numeric_limits<T>::epsilon());
}

// If all rows conserve, those of each power sum to 1.
template <typename N, typename Mask, typename Walker = WholeLine>
C10_HOST_DEVICE void normalize(const Matrix<N>& x, int side, int i, const Mask& is_wanted,
                               Walker walker = {}) {
  using R = typename N::Real;
  R sum(0);
  for (int j = walker.first; j < side; j += walker.step) {
    sum = sum + x.at(i, j)->parts[0];
  }
  const R factor = choose(is_wanted, R(1) / walker.sum(sum), R(1));
  for (int j = walker.first; j < side; j += walker.step) {
    x.at(i, j)->parts[0] = x.at(i, j)->parts[0] * factor;
  }
}

// While entry (i, i) is near 1, `excess` is that entry less 1, with digits of its own. This sets
// the entry from it, and takes it through the next squaring, if one is `left`. Returns whether it
// is still of use. An infinite excess is of none.
template <typename N, typename Walker = WholeLine>
C10_HOST_DEVICE bool track_diagonal(const Matrix<N>& x, int side, int i, typename N::Value& excess,
                                    const typename N::Real& left, Walker walker = {}) {
  using R = typename N::Real;
  const auto is_near = excess.magnitude() < R(0.5F);
  const auto goes_on = is_near & (left > R(0));
  for (int part = 0; part < N::kReals && walker.first == 0; ++part) {
    R& entry = x.at(i, i)->parts[part];
    entry = choose(is_near, excess.parts[part] + R(part == 0 ? 1 : 0), entry);
  }
  auto next = N::Value::zero();
  const bool any_goes_on = holds_anywhere(goes_on);
  if (any_goes_on) {
    for (int k = walker.first; k < side; k += walker.step) {
      if (k != i) {
        next.add_product(x.at(i, k)->value(), x.at(k, i)->value());
      }
    }
    for (R& part : next.parts) {
      part = walker.sum(part);
    }
    next.add_product(excess, excess);
    next.add_scaled(excess, R(2));
  }
  next.parts[0] = choose(goes_on, next.parts[0], R(kInfinity<float>));
  excess = next;
  return any_goes_on;
}

}  // namespace aten_ops::native
