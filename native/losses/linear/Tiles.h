#pragma once

#include <ATen/OpMathType.h>

#include <algorithm>

#include "native/core/IntMath.h"
#include "native/losses/Drops.h"
#include "native/losses/linear/Call.h"

// What becomes of one token's logits in one tile, on either device. A team holds them, and each
// member has a Slice, whose values these functions replace with the weights:
//
//   Value                      see core/Math.h
//   for_each(body)             body(i) for each of its values
//   operator[](i), column(i)   one of them, and its place in the tile
//   look_up(table, i)          table[column(i)]
//   reduce(value, combine)     over the team, as one number
//   any(flag)                  whether it holds in a team that takes its branches with this one
//   slope(softcap, bias, i)    that of value i, which is still a logit
namespace aten_ops::native {

template <typename V, typename T = typename Math<V>::Scalar>
class Softcap : public CappedSlopes<V> {
  using M = Math<V>;

 public:
  // With a temperature of 1.
  explicit C10_DEVICE Softcap(const Scaling<T>& capping)
      : CappedSlopes<V>(capping), cap_(capping.range / 2), inverse_(capping.rate / 2) {}

  // Within 1e-6 of itself in float32, which the hardware's tanh is not.
  C10_DEVICE V operator()(const V& logit) const {
    if constexpr (sizeof(T) == 8) {
      return M::lanewise([](T x, T cap) { return cap * std::tanh(x / cap); }, logit, cap_);
    } else {
      const V square = (logit * inverse_) * (logit * inverse_);
      const V series = M::fma(M::fma(square, V(-17.F / 315), V(2.F / 15)), square, V(-1.F / 3));
      const V size = M::fma(this->logistic(logit), cap_ + cap_, V(0) - cap_);
      return M::select(square < V(1.F / 16), M::fma(series, square, V(1)) * logit,
                       M::select(logit < V(0), V(0) - size, size));
    }
  }

  // Within 1e-6 of the largest slope, which serves 16-bit weights.
  C10_DEVICE V slope_at_capped(const V& capped) const {
    return M::max(M::fma(capped * inverse_, V(0) - capped * inverse_, V(1)), V(0));
  }

 private:
  V cap_;
  V inverse_;
};

// Kept weights are exponentials over that of this logit. It is the target's, which all tiles know,
// unless that would leave too little range.
template <typename T>
C10_DEVICE T base_of_weights(T top, T target, T sharpness) {
  constexpr T kWidestLead = 40;
  return (top - target) * sharpness <= kWidestLead ? target : top;
}

// Only with `IsBulky` can it do a softcap or shares. That code takes registers even where it is
// idle.
template <typename T, bool IsBulky = true>
class Tiles {
 public:
  Tiles(const LinearCall& call, const TileWork& work)
      : capping_(1, call.softcap),
        sharpness_(static_cast<T>(1 / call.temperature)),
        bias_(from(call.bias, work.range.first)),
        shares_(from(call.shares, work.range.first)),
        chosen_(call.chosen),
        records_(call.records),
        factors_(static_cast<const TokenFactors<T>*>(work.factors)),
        sums_(work.sums.as<TileSums<T>>()),
        range_(work.range),
        has_entropy_(!call.is_loss),
        keeps_(work.weights.data != nullptr) {}

  struct Target {
    int32_t chosen;
    double logit;
  };

  C10_DEVICE const int32_t& chosen(int64_t token) const { return chosen_[token]; }
  C10_DEVICE const double& target_logit(int64_t token) const { return records_[token].target; }
  C10_DEVICE const TokenFactors<T>& factors(int64_t token) const { return factors_[token]; }
  C10_DEVICE TileSums<T>& sums(int64_t token, int64_t tile) const { return *sums_.at(token, tile); }
  C10_DEVICE bool keeps() const { return keeps_; }

  // `column` is where the tile starts in the range.
  template <typename Slice, typename V = typename Slice::Value>
  C10_DEVICE TileSums<T> measure(Slice& slice, int column, const Target& target) const {
    using M = Math<V>;
    finish_logits(slice, column);
    TileSums<T> sums{};
    const int hole =
        std::clamp(static_cast<int>(target.chosen - range_.first) - column, -1, int{kTileClasses});
    const auto end = static_cast<int>(std::min<int64_t>(range_.count - column, kTileClasses));
    if (slice.any((0 <= hole && hole < kTileClasses) || end < kTileClasses)) {
      using Index = typename M::Index;
      slice.for_each([&](int i) {
        const Index j = slice.column(i);
        slice[i] = M::select((j == Index(hole)) | (j >= Index(end)), V(-kInfinity<T>), slice[i]);
      });
    }
    // Several chains of each reduction, which overlap.
    std::array<V, 4> tops;
    tops.fill(V(-kLargest<T>));
    slice.for_each([&](int i) { tops[i % 4] = M::max(tops[i % 4], slice[i]); });
    const V top = M::max(M::max(tops[0], tops[1]), M::max(tops[2], tops[3]));
    // So a logit of +inf makes the sum +inf, and not NaN.
    sums.top = std::fmin(std::fmax(slice.reduce(top, Max{}), -kLargest<T>), kLargest<T>);

    const bool has_shares = IsBulky && shares_ != nullptr;
    const T of_shares = has_shares ? add_up_shares(slice, column, hole, sums) : 0;
    if (IsBulky && capping_.is_capped) {
      add_up<true, true>(slice, column, target, sums);
    } else if (has_entropy_) {
      add_up<true, false>(slice, column, target, sums);
    } else {
      add_up<false, false>(slice, column, target, sums);
    }
    sums.moment = has_shares ? of_shares : sums.moment;
    return sums;
  }

  // That of the target is to be replaced.
  template <typename Slice>
  C10_DEVICE void weigh(Slice& slice, int column, const TokenFactors<T>& token) const {
    finish_logits(slice, column);
    if (IsBulky && capping_.is_capped) {
      write_weights<true>(slice, column, token);
    } else {
      write_weights<false>(slice, column, token);
    }
  }

 private:
  static const T* from(const void* table, int64_t first) {
    return table == nullptr ? nullptr : static_cast<const T*>(table) + first;
  }

  C10_DEVICE const T* bias_at(int column) const {
    return bias_ == nullptr ? nullptr : bias_ + column;
  }

  template <typename Slice, typename V = typename Slice::Value>
  C10_DEVICE void finish_logits(Slice& slice, int column) const {
    if (bias_ != nullptr) {
      slice.for_each([&](int i) { slice[i] = slice[i] + slice.look_up(bias_ + column, i); });
    }
    if (IsBulky && capping_.is_capped) {
      const Softcap<V> softcap(capping_);
      slice.for_each([&](int i) { slice[i] = softcap(slice[i]); });
    }
  }

  // Writes the mass, and returns the moment. Its terms have one sign, where a sum of the logits
  // themselves would cancel against the logsumexp.
  template <typename Slice, typename V = typename Slice::Value>
  C10_DEVICE T add_up_shares(Slice& slice, int column, int hole, TileSums<T>& sums) const {
    using M = Math<V>;
    V mass(0);
    V moment(0);
    slice.for_each([&](int i) {
      const V share = M::select(slice.column(i) == typename M::Index(hole), V(0),
                                slice.look_up(shares_ + column, i));
      mass = mass + share;
      moment = moment + M::keep_if(share != V(0), [&] { return share * (V(sums.top) - slice[i]); });
    });
    sums.mass = slice.reduce(mass, Plus{});
    return slice.reduce(moment, Plus{});
  }

  template <bool HasMoment, bool IsCapped, typename Slice, typename V = typename Slice::Value>
  C10_DEVICE void add_up(Slice& slice, int column, const Target& target, TileSums<T>& sums) const {
    using M = Math<V>;
    const V top(sums.top);
    const V sharpness(sharpness_);
    const V scale(
        std::exp((sums.top - base_of_weights(sums.top, static_cast<T>(target.logit), sharpness_)) *
                 sharpness_));
    const Softcap<V> softcap(capping_);
    std::array<V, 2> sum{V(0), V(0)};
    std::array<V, 2> moment{V(0), V(0)};
    slice.for_each([&](int i) {
      const V rise = (slice[i] - top) * sharpness;
      const V term = M::fast_exp(rise);
      sum[i % 2] = sum[i % 2] + term;
      if constexpr (HasMoment) {
        moment[i % 2] = M::fma(M::max(rise, V(T{-kDeepestDrop})), term, moment[i % 2]);
      }
      if constexpr (IsCapped) {
        slice[i] = term * scale * slice.slope(softcap, bias_at(column), i);
      } else {
        slice[i] = term * scale;
      }
    });
    sums.sum = slice.reduce(sum[0] + sum[1], Plus{});
    if constexpr (HasMoment) {
      sums.moment = 0 - slice.reduce(moment[0] + moment[1], Plus{});
    }
  }

  template <bool IsCapped, typename Slice, typename V = typename Slice::Value>
  C10_DEVICE void write_weights(Slice& slice, int column, const TokenFactors<T>& token) const {
    using M = Math<V>;
    const Softcap<V> softcap(capping_);
    const auto is_active = V(token.is_active) != V(0);
    const auto write = [&](const auto& of_share) {
      slice.for_each([&](int i) {
        const V drop =
            M::min(M::max((V(token.top) - slice[i]) * V(sharpness_), V(0)), V(T{kDeepestDrop}));
        V weight = M::fma(M::fast_exp(V(0) - drop), M::fma(drop, V(token.entropy), V(token.plain)),
                          of_share(i));
        if constexpr (IsCapped) {
          weight = weight * slice.slope(softcap, bias_at(column), i);
        }
        slice[i] = M::keep_if(is_active, [&] { return weight; });
      });
    };
    if (!IsBulky || shares_ == nullptr) {
      write([](int /*i*/) { return V(0); });
    } else {
      write([&](int i) { return V(token.shared) * slice.look_up(shares_ + column, i); });
    }
  }

  Scaling<T> capping_;
  T sharpness_;
  const T* bias_;
  const T* shares_;
  const int32_t* chosen_;
  const TokenRecord* records_;
  const TokenFactors<T>* factors_;
  Matrix<TileSums<T>> sums_;
  ClassRange range_;
  bool has_entropy_;
  bool keeps_;
};

// One token's tile of given logits. Beyond what Tiles needs, a Slice has:
//   load(logits, count), store(weights)   with zeros for the logits from `count` on
//   is_leader()                           true of one member
template <typename scalar_t, typename T = at::opmath_type<scalar_t>>
class GivenTiles {
 public:
  GivenTiles(const LinearCall& call, const TileWork& work)
      : tiles_(call, work), work_(work), across_(ceil_div(work.range.count, kTileClasses)) {}

  C10_HOST_DEVICE int64_t across() const { return across_; }

  template <typename Slice>
  C10_DEVICE void operator()(Slice& slice, int64_t line) const {
    const int64_t token = line / across_;
    const auto column = static_cast<int>(line - token * across_) * kTileClasses;
    slice.load(work_.logits.as<const T>().at(token, column), work_.range.count - column);
    if (work_.factors != nullptr) {
      tiles_.weigh(slice, column, tiles_.factors(token));
    } else {
      const TileSums<T> sums =
          tiles_.measure(slice, column, {tiles_.chosen(token), tiles_.target_logit(token)});
      if (slice.is_leader()) {
        tiles_.sums(token, column / kTileClasses) = sums;
      }
    }
    if (tiles_.keeps()) {
      slice.store(work_.weights.as<scalar_t>().at(token, column));
    }
  }

 private:
  Tiles<T> tiles_;
  TileWork work_;
  int64_t across_;
};

}  // namespace aten_ops::native
