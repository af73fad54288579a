#pragma once

#include "native/core/RowOp.h"
#include "native/losses/Logits.h"

// The backward pass of cross_entropy and token_log_probs, for both devices. See core/RowOp.h.
namespace aten_ops::native {

// With g the gradient of a row's loss, that of a class's value is p times a factor of the row, less
// g times the class's share. The factor is g times all shares, plus the gradient of the logsumexp.
// The entropy's gradient adds itself times p times (drop - mean drop).
//
// For a class that has nearly all of both the probability and the shares, that cancels. There the
// formula is rewritten in the excess.
template <typename V, typename Dtype, bool IsBulky, int Inputs = 1>
class LogitGradient : public RowMap<V, typename Dtype::Scalar, Inputs, 4 - Inputs> {
  using M = Math<V>;
  using T = typename M::Scalar;

 public:
  static constexpr bool kIsBulky = IsBulky;
  static constexpr bool kHasOverhead = IsBulky;

  explicit LogitGradient(const Logits<Dtype>& logits) : logits_(logits) {}

  C10_DEVICE bool reads(const Row& row) const { return incoming(row).any(); }

  template <typename Slice, typename Team, typename Lanes>
  C10_DEVICE V reduce(const Slice& slice, Team& /*team*/, const Lanes& rows) const {
    const auto [values, target] = rows.gather_indexed([&](const Row& row) {
      return std::pair(factors_of(row), logits_.target(row) - slice.origin);
    });
    const Factors row = std::apply([](const auto&... each) { return Factors{each...}; }, values);
    const Scaling<T>& scaling = logits_.scaling;
    if constexpr (!IsBulky) {
      write_even<false>(slice, row, target, LinearDrops<V>(scaling, row.top));
    } else {
      const UnevenShares<V, Dtype> shares(logits_, rows, slice.origin);
      if (!scaling.is_capped) {
        write(slice, row, target, LinearDrops<V>(scaling, row.top), shares);
      } else if (Inputs == 2 || !may_be_coarse()) {
        write(slice, row, target, CappedDrops<V>(scaling, row.top), shares);
      } else {
        write_even<true>(slice, row, target, CoarseDrops<V>(scaling, row.top));
      }
    }
    return V(0);
  }

 private:
  struct Incoming {
    T loss;  // which is minus the log-probability
    T entropy;
    T logsumexp;

    C10_DEVICE bool any() const { return loss != 0 || entropy != 0 || logsumexp != 0; }
  };

  // Those that multiply a class's exponential are divided by the sum of these.
  struct Factors {
    V is_read;
    V top;
    V loss;
    V own;      // the target's share, times `loss`
    V scale;    // of the exponentials
    V entropy;  // of the exponentials times their drops
    V target_drop;
    V peak;        // the gradient at the top, if that is the target; else its part without a share
    V peak_level;  // with probabilities: the top, if it outweighs the other classes; else NaN
    V peak_loss;   // what then takes the place of `loss`

    C10_DEVICE V of_probability(const V& drop) const {
      return M::gradual_exp(V(0) - drop) * M::fma(M::min(drop, V(T{kDeepestDrop})), entropy, scale);
    }

    C10_DEVICE V without_share(const V& x, const V& drop, const auto& is_target) const {
      const V plain = of_probability(drop);
      return M::select(is_target, M::select(x < top, plain - own, peak), plain);
    }

    C10_DEVICE V or_zero(const V& gradient) const {
      return M::keep_if(is_read != V(0), [&] { return gradient; });
    }
  };

  // The entropy's gradient has differences of drops for factors, however small these are.
  C10_DEVICE bool may_be_coarse() const {
    return !logits_.is_uneven && logits_.call.entropy == nullptr &&
           logits_.scaling.range <= CoarseDrops<V>::kWidestRange;
  }

  C10_DEVICE Incoming incoming(const Row& row) const {
    const LogitsCall& call = logits_.call;
    const auto optional = [&](void* array) {
      return array == nullptr ? 0 : logits_.in(array, row);
    };
    const T given = logits_.dtypes[kResultGrad] == c10::CppTypeToScalarType<T>::value
                        ? *row.operand<T>(kResultGrad)
                        : 0;
    const T result = logits_.has_result(row) ? given : 0;
    return {call.is_loss ? result : -result, optional(call.entropy), optional(call.logsumexp)};
  }

  // The members of Factors.
  C10_DEVICE std::array<T, 10> factors_of(const Row& row) const {
    const auto* divisor = static_cast<const T*>(logits_.call.divisor);
    const Incoming grads = incoming(row);
    const T loss = divisor == nullptr ? grads.loss : grads.loss / *divisor;
    const T top = logits_.record(row, kTop);
    const T excess = logits_.record(row, kExcess);
    const T third = logits_.has_long_record ? logits_.record(row, kMeanDrop) : 0;
    const T fourth = IsBulky ? logits_.record(row, kTargetDrop) : 0;

    T unshared =
        grads.entropy == 0 ? grads.logsumexp : std::fma(-grads.entropy, third, grads.logsumexp);
    if (logits_.z_loss > 0) {
      const T logsumexp = logits_.scaling.template value<IsBulky>(top) + std::log1p(excess);
      unshared = 2 * logits_.z_loss * loss * logsumexp;
    }
    const T own = loss * logits_.kept * logits_.weight(logits_.target(row));
    const T others = std::fma(loss, logits_.is_uneven ? third : logits_.smoothing, unshared);
    const T inverse = 1 / (1 + excess);
    const bool has_peak = IsBulky && logits_.has_probabilities && excess < T(0.5);
    const T peak = has_peak ? std::fma(loss, fourth, unshared) : std::fma(-own, excess, others);
    return {grads.any() ? T(1) : T(0),
            top,
            loss,
            own,
            std::fma(own, inverse, others * inverse),
            grads.entropy * inverse,
            fourth,
            peak * inverse,
            has_peak ? top : kNaN<T>,
            loss * excess * inverse};
  }

  // The target's own gradient has a tighter bound than coarse drops meet.
  template <bool IsCoarse, typename Slice, typename Drops>
  C10_DEVICE void write_even(const Slice& slice, const Factors& row,
                             const typename M::Index& target, const Drops& drops) const {
    const V share(-logits_.even_share);
    const auto any_class = [=](auto j, V x, auto... /*probability*/) {
      const V drop = IsCoarse ? M::select(j == target, row.target_drop, drops(x)) : drops(x);
      const V gradient = M::fma(share, row.loss, row.without_share(x, drop, j == target));
      return row.or_zero(gradient * drops.slope(x));
    };
    if constexpr (IsBulky || std::is_same_v<V, T>) {
      slice.map(any_class);
    } else {
      // On the CPU, looking for the target would take a third of the instructions.
      const auto other_class = [=](V /*j*/, V x) {
        return row.or_zero(M::fma(share, row.loss, row.of_probability(drops(x))) * drops.slope(x));
      };
      slice.map(any_class, other_class, target);
    }
  }

  template <typename Slice, typename Drops>
  static C10_DEVICE void write(const Slice& slice, const Factors& row,
                               const typename M::Index& target, const Drops& drops,
                               const UnevenShares<V, Dtype>& shares) {
    slice.map([=](auto j, V x, auto... probability) {
      const V share = V(0) - shares(j, probability...);
      const V gradient =
          M::select(x >= row.peak_level, M::fma(share, row.peak_loss, row.peak),
                    M::fma(share, row.loss, row.without_share(x, drops(x), j == target)));
      return row.or_zero(gradient * drops.slope(x));
    });
  }

  Logits<Dtype> logits_;
};

}  // namespace aten_ops::native
