#pragma once

#include <cmath>
#include <numbers>
#include <optional>

#include "native/core/Math.h"

// A logit x counts as x / temperature or, with a softcap c, as c * tanh(x / c) / temperature. Its
// drop is how far that lies below the value of the row's top. Subtracting the two values would
// leave their roundings in the drop, so each formula here starts from x - top.
namespace aten_ops::native {

// A drop whose exponential is 0. As a factor of that exponential, it stands in for infinity.
inline constexpr int kDeepestDrop = 1024;

#ifdef __CUDACC__
#define ATEN_OPS_OUT_OF_LINE inline __device__ __noinline__
#else
#define ATEN_OPS_OUT_OF_LINE inline
#endif

// tanh(b) - tanh(a) = 2 (1 - exp(2a - 2b)) / ((1 + exp(-2b)) (1 + exp(2a))), for a few numbers a
// row.
ATEN_OPS_OUT_OF_LINE double exact_capped_drop(double x, double top, double cap, double range) {
  const double gap = x > top ? 0 : x - top;
  return range * -std::expm1(2 * gap / cap) /
         ((1 + std::exp(-2 * top / cap)) * (1 + std::exp(2 * x / cap)));
}

#undef ATEN_OPS_OUT_OF_LINE

template <typename T>
struct Scaling {
  bool is_capped;
  double cap;
  double exact_range;  // from the lowest capped value to the highest
  T range;
  T rate;  // 2 / cap
  T binary_rate;
  T sharpness;  // 1 / temperature

  Scaling(double temperature, std::optional<double> softcap)
      : is_capped(softcap.has_value()),
        cap(softcap.value_or(1)),
        exact_range(2 * cap / temperature),
        range(static_cast<T>(exact_range)),
        rate(static_cast<T>(2 / cap)),
        binary_rate(static_cast<T>(2 * std::numbers::log2e / cap)),
        sharpness(static_cast<T>(1 / temperature)) {}

  // Kernels without `MayCap` are spared the code.
  template <bool MayCap>
  C10_DEVICE T value(T x) const {
    return MayCap && is_capped ? rounded_product(range / 2, std::tanh(x * (rate / 2)))
                               : rounded_product(x, sharpness);
  }

  template <bool MayCap>
  C10_DEVICE T drop(T x, T top) const {
    return MayCap && is_capped ? static_cast<T>(exact_capped_drop(x, top, cap, exact_range))
                               : rounded_product(top - x, sharpness);
  }

 private:
  // The compiler would fuse a plain product with the next sum in some kernels and not in others,
  // and a row's bits would depend on its batch.
  static C10_DEVICE T rounded_product(T a, T b) { return std::fma(a, b, T(0)); }
};

// Each of the following gives the drops of a row's logits, and the slopes of their values.

template <typename V, typename T = typename Math<V>::Scalar>
struct LinearDrops {
  V top;
  V sharpness;

  C10_DEVICE LinearDrops(const Scaling<T>& scaling, const V& row_top)
      : top(row_top), sharpness(scaling.sharpness) {}

  C10_DEVICE V operator()(const V& x) const { return (top - x) * sharpness; }
  C10_DEVICE V slope(const V& /*x*/) const { return sharpness; }
};

template <typename V, typename T = typename Math<V>::Scalar>
class CappedSlopes {
  using M = Math<V>;

 public:
  explicit C10_DEVICE CappedSlopes(const Scaling<T>& scaling)
      : rate_(scaling.rate), steepest_(4 * scaling.sharpness) {}

  // 1 - tanh^2 would cancel.
  C10_DEVICE V slope(const V& x) const { return decay(x) * steepest_ * logistic(x) * logistic(x); }

 protected:
  C10_DEVICE V decay(const V& x) const { return M::fast_exp(M::abs(x) * V(-rate_)); }
  C10_DEVICE V logistic(const V& x) const { return M::fast_divide(V(1), V(1) + decay(x)); }

 private:
  T rate_;
  V steepest_;
};

// Within a few roundings of the drop itself, by the formula of exact_capped_drop.
template <typename V, typename T = typename Math<V>::Scalar>
class CappedDrops : public CappedSlopes<V> {
  using M = Math<V>;

 public:
  C10_DEVICE CappedDrops(const Scaling<T>& scaling, const V& top)
      : CappedSlopes<V>(scaling),
        top_(top),
        rate_(scaling.rate),
        reach_(scaling.binary_rate / kHalvings),
        divisor_(
            M::min((V(1) + M::exp(top * V(-scaling.rate))) / V(scaling.range), V(kLargest<T>))) {}

  C10_DEVICE V operator()(const V& x) const {
    // The GPU's multiplication clamps to [0, 1] for free.
    const V depth = M::min(M::max((top_ - x) * reach_, V(0)), V(1));
    return M::fast_divide(one_minus_exp2(depth * V(-kHalvings)),
                          M::fma(M::fast_exp(x * rate_), divisor_, divisor_));
  }

 private:
  static constexpr T kHalvings = 64;  // after which exp(2a - 2b) is nothing beside 1

  // As 2^n (1 + q), with an integer n that is 0 wherever the difference from 1 would cancel.
  static C10_DEVICE V one_minus_exp2(const V& power) {
    // Adding this rounds to n, and leaves the exponent of 2^n in the low bits.
    constexpr T kRounder = T(1.5) * (int64_t{1} << (std::numeric_limits<T>::digits - 1)) +
                           (std::numeric_limits<T>::max_exponent - 1);
    const V biased = power + V(kRounder);
    const V fraction = power - (biased - V(kRounder));
    const V whole = M::as_exponent(biased);
    return M::fma(whole * fraction, series(fraction), V(1) - whole);
  }

  static constexpr C10_HOST_DEVICE double coefficient(int order) {
    return order == 0 ? -1 : coefficient(order - 1) * std::numbers::ln2 / order;
  }

  // Of (1 - 2^f) / f, to within a rounding for |f| up to 1/2.
  template <int Order = 1>
  static C10_DEVICE V series(const V& f) {
    constexpr T kCoefficient = coefficient(Order);
    if constexpr (Order == (sizeof(T) == 4 ? 7 : 13)) {
      return V(kCoefficient);
    } else {
      return M::fma(series<Order + 1>(f), f, V(kCoefficient));
    }
  }

  V top_;
  V rate_;
  V reach_;
  V divisor_;
};

// At half the cost, but only within a few roundings of the range. Up to kWidestRange, that serves a
// gradient.
template <typename V, typename T = typename Math<V>::Scalar>
class CoarseDrops : public CappedSlopes<V> {
  using M = Math<V>;

 public:
  static constexpr T kWidestRange = 256;

  C10_DEVICE CoarseDrops(const Scaling<T>& scaling, const V& top)
      : CappedSlopes<V>(scaling), range_(scaling.range), top_(half_tanh(top)) {}

  C10_DEVICE V operator()(const V& x) const { return (top_ - half_tanh(x)) * range_; }

 private:
  C10_DEVICE V half_tanh(const V& x) const {
    const V size = this->logistic(x) - V(T(0.5));
    return M::select(x < V(0), V(0) - size, size);
  }

  V range_;
  V top_;
};

}  // namespace aten_ops::native
