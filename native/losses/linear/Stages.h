#pragma once

#include "native/core/Targets.h"
#include "native/core/Team.h"
#include "native/losses/linear/PackedRows.h"
#include "native/losses/linear/Tiles.h"

// The work of the linear losses on each token, as stages of core/Team.h. A line is a token.
namespace aten_ops::native {

// A token's distribution. The exponentials are of minus the drops below `top`.
struct TokenTotals {
  double top;
  double target_drop;
  double own;     // the target's exponential
  double others;  // the sum of the rest
  double sum;     // NaN if the token has no distribution
  double log_sum;
  double mean_drop;

  C10_DEVICE TokenTotals(const TokenRecord& record, double sharpness)
      : top(std::fmax(record.top, std::fmin(record.target, kLargest<double>))),
        target_drop((top - record.target) * sharpness),
        own(std::exp(-target_drop)) {
    const double drop = (top - record.top) * sharpness;
    const double factor = std::exp(-drop);
    others = record.sum == kInfinity<double> ? record.sum : record.sum * factor;
    log_sum = std::log1p(own == 1 ? others : (others - 1) + own);
    sum = std::abs(log_sum) < kInfinity<double> ? own + others : kNaN<double>;
    mean_drop = ((others > 0 ? record.moment * factor + others * drop : 0) +
                 (own > 0 ? own * target_drop : 0)) /
                sum;
  }
};

template <typename scalar_t>
class TokenStages {
  using T = at::opmath_type<scalar_t>;
  using Rows = PackedRows<scalar_t>;
  using Pack = RowPack<scalar_t>;

 public:
  explicit TokenStages(const LinearCall& call)
      : call_(call), sharpness_(static_cast<T>(1 / call.temperature)) {}

  template <typename Team>
  C10_DEVICE void run(const stage::FindTargets& /*work*/, Team& team, int64_t token) const {
    const int64_t chosen = choose(token);
    const Rows input(call_.input, call_.depth);
    const Rows weight(call_.weight, call_.depth);
    const auto terms = [&](int64_t pack) {
      const Pack x = input.load(token, pack);
      const Pack w = weight.load(chosen, pack);
      T sum = 0;
      for (int i = 0; i < Pack::kWidth; ++i) {
        sum += x[i] * w[i];
      }
      return Jet<0>{{sum}};
    };
    double logit = team.sum(input.packs(), terms).value() + entry(call_.bias, chosen);
    if (team.is_leader()) {
      double slope = 1;
      if (call_.softcap) {
        const double cosh = std::cosh(logit / *call_.softcap);
        slope = 1 / (cosh * cosh);
        logit = *call_.softcap * std::tanh(logit / *call_.softcap);
      }
      call_.chosen[token] = static_cast<int32_t>(chosen);
      call_.records[token] = {static_cast<T>(logit), slope, -kLargest<T>, 0, 0, 0};
    }
  }

  template <typename Team>
  C10_DEVICE void run(const stage::MergeTiles& work, Team& team, int64_t token) const {
    const TileSums<T>* tiles = work.sums.as<TileSums<T>>().at(token, 0);
    const int64_t count = ceil_div(work.classes, kTileClasses);
    TokenRecord record = call_.records[token];
    const double top =
        std::fmax(record.top, team.max(count, [&](int64_t i) { return double{tiles[i].top}; }));
    // As a jet's parts, so that the team adds them at once.
    const auto terms = [&](const auto& part) {
      const auto drop = std::fmin((static_cast<decltype(part.top)>(top) - part.top) * sharpness_,
                                  T{kDeepestDrop});
      const double factor = std::exp(-drop);
      const double moment = call_.shares == nullptr
                                ? (part.moment + part.sum * drop) * factor
                                : part.moment + times(part.mass, top - part.top);
      return Jet<2>{{part.sum * factor, moment, part.mass, 0}};
    };
    const Jet<2> sums = terms(record) + team.sum(count, [&](int64_t i) { return terms(tiles[i]); });
    record = {record.target, record.target_slope, top, sums.parts[0], sums.parts[1], sums.parts[2]};
    team.sync();
    if (team.is_leader()) {
      call_.records[token] = record;
      if (work.results[0] != nullptr) {
        write_results(work.results, token, record);
      }
    }
  }

  // Weights that are not finite become zeros, as 0 times NaN would spoil the other tokens'
  // gradients.
  template <typename Team>
  C10_DEVICE void run(const stage::Rebase& work, Team& team, int64_t token) const {
    const TokenRecord& record = call_.records[token];
    const auto target = static_cast<T>(record.target);
    const T base = base_for(record);
    const bool is_finite = record.sum < kInfinity<double> && target < kInfinity<T>;
    if (is_finite && base == target) {
      return;
    }
    const TileSums<T>* tiles = work.sums.as<TileSums<T>>().at(token, 0);
    const Rows weights(work.kept, round_up(work.classes, Pack::kWidth));
    team.for_each(weights.packs(), [&](int64_t pack) {
      const T top = tiles[pack * Pack::kWidth / kTileClasses].top;
      // The whole factor could underflow where the weights do not.
      const T root = std::exp((base_of_weights(top, target, sharpness_) - base) * (sharpness_ / 2));
      const Pack old = weights.load_whole(token, pack);
      weights.store(token, pack, [&](int i) { return is_finite ? old[i] * root * root : 0; });
    });
  }

  template <typename Team>
  C10_DEVICE void run(const stage::Weigh& work, Team& team, int64_t token) const {
    if (!team.is_leader()) {
      return;
    }
    const bool is_ignored = call_.targets[token] == call_.ignore_index;
    const auto incoming = [&](int result) {
      return is_ignored && (call_.is_loss || result == 0) ? 0 : entry(work.incoming[result], token);
    };
    const int64_t chosen = choose(token);
    const TokenRecord& record = call_.records[token];
    const double share = entry(call_.shares, chosen);
    const double of_log_prob = incoming(0);
    const double of_entropy = incoming(1);
    // The smoothing is all the shares times the logsumexp, less each share times its logit.
    const double of_logsumexp = incoming(2) + times(incoming(3), record.mass + share);
    const double of_shared = 0 - incoming(3);
    const double size =
        std::abs(of_log_prob) + std::abs(of_entropy) + std::abs(of_logsumexp) + std::abs(of_shared);

    const TokenTotals totals(record, sharpness_);
    const double mean_drop = call_.is_loss ? 0 : totals.mean_drop;
    const double own =
        totals.own *
        (of_logsumexp +
         of_entropy * (std::fmin(totals.target_drop, double{kDeepestDrop}) - mean_drop));
    const double of_target = record.target_slope *
                             ((of_log_prob * totals.others + own) / totals.sum + of_shared * share);
    double plain = of_logsumexp - of_log_prob;
    if (work.largest_bound == nullptr) {
      const double bound =
          work.uses_kept ? size
                         : std::abs(plain) * totals.others / totals.sum + std::abs(of_target) +
                               2 * std::abs(of_entropy) * mean_drop +
                               std::abs(of_shared) * entry(work.largest_share, 0) + size * 0x1p-60;
      work.bounds[token] = bound < kInfinity<double> ? bound : 0;
      call_.chosen[token] = static_cast<int32_t>(chosen);
      return;
    }

    // The largest weights come just below the end of float16's range.
    const double unit =
        *work.largest_bound > 0 ? std::scalbn(1.0, std::ilogb(*work.largest_bound) - 14) : 1;
    const auto top = static_cast<T>(totals.top);
    double factor = 1;
    if (work.uses_kept) {
      // The target's weight is divided by it, so it is kept from 0 by the size of its rounding.
      const double least = size * std::numeric_limits<T>::epsilon();
      plain = std::abs(plain) < least ? least : plain;
      factor = static_cast<T>(plain / (totals.sum * unit) *
                              std::exp((base_for(record) - top) * sharpness_));
    }
    const auto weight = [&](double gradient) {
      return static_cast<T>(factor == 0 ? 0 : gradient / (unit * factor));
    };
    static_cast<TokenFactors<T>*>(work.factors)[token] =
        size == 0 ? TokenFactors<T>{}
                  : TokenFactors<T>{top,
                                    weight((plain - of_entropy * mean_drop) / totals.sum),
                                    weight(of_entropy / totals.sum),
                                    weight(of_shared),
                                    static_cast<T>(factor),
                                    rounded(weight(of_target)),
                                    static_cast<T>(of_target / unit),
                                    1};
    if (token == 0) {
      *static_cast<std::array<T, 3>*>(work.scales) = {static_cast<T>(unit * sharpness_), 0, 1};
    }
  }

  template <typename Team>
  C10_DEVICE void run(const stage::SetTargets& work, Team& team, int64_t token) const {
    const int64_t chosen = call_.chosen[token];
    if (team.is_leader() && work.range.holds(chosen)) {
      *work.weights.as<scalar_t>().at(token, chosen - work.range.first) = static_cast<scalar_t>(
          work.factors == nullptr ? T(0) : factors_of(work, token).target_weight);
    }
  }

  template <typename Team>
  C10_DEVICE void run(const stage::ScaleTokens& work, Team& team, int64_t token) const {
    const TokenFactors<T> own = factors_of(work, token);
    const Rows source(work.source, work.width);
    const Rows scaled(work.scaled, work.width);
    team.for_each(source.packs(), [&](int64_t pack) {
      const Pack x = source.load(token, pack);
      scaled.store(token, pack, [&](int i) { return own.is_active != 0 ? own.factor * x[i] : 0; });
    });
  }

  // Here a line is a place in the sorted order. The first of a class's tokens does them all.
  template <typename Team>
  C10_DEVICE void run(const stage::MendTargets& work, Team& team, int64_t first) const {
    const int32_t chosen = work.sorted[first];
    if (!work.range.holds(chosen) || (first > 0 && work.sorted[first - 1] == chosen)) {
      return;
    }
    const int64_t end = end_of_class(work.sorted, first);
    const T scale = entry(work.scales, 0);
    const Rows source(work.source, work.width);
    const Rows gradient(work.gradient, work.width);
    team.for_each(source.packs(), [&](int64_t pack) {
      std::array<T, Pack::kWidth> sums{};
      const auto add = [&](const TokenFactors<T>& own, const Pack& x) {
        for (int i = 0; i < Pack::kWidth; ++i) {
          const T missed =
              own.target_gradient * x[i] - own.target_weight * rounded(own.factor * x[i]);
          sums[i] += own.is_active != 0 ? missed : 0;
        }
      };
      int64_t place = first;
      // A twentieth of a text may be one word. This has several of its loads under way at once.
      constexpr int kBatch = 8;
      for (; source.is_whole() && place + kBatch <= end; place += kBatch) {
        std::array<Pack, kBatch> batch;
        for (int k = 0; k < kBatch; ++k) {
          batch[k] = source.load_whole(work.order[place + k], pack);
        }
        for (int k = 0; k < kBatch; ++k) {
          add(factors_of(work, work.order[place + k]), batch[k]);
        }
      }
      for (; place < end; ++place) {
        add(factors_of(work, work.order[place]), source.load(work.order[place], pack));
      }
      gradient.store(chosen, pack, [&](int i) { return sums[i] * scale; });
    });
  }

  template <typename Team>
  C10_DEVICE void run(const stage::FinishInput& work, Team& team, int64_t token) const {
    constexpr int kWide = RowPack<T>::kWidth;
    const TokenFactors<T> own = factors_of(work, token);
    const T missed = std::fma(-own.factor, own.target_weight, own.target_gradient);
    const T scale = entry(work.scales, 0);
    const int64_t chosen = call_.chosen[token];
    const Rows weight(call_.weight, call_.depth);
    const Rows gradient(work.gradient, call_.depth);
    const PackedRows<T> sums(work.sums, round_up(call_.depth, Pack::kWidth));
    team.for_each(weight.packs(), [&](int64_t pack) {
      const Pack w = weight.load(chosen, pack);
      std::array<RowPack<T>, Pack::kWidth / kWide> parts;
      for (size_t part = 0; part < parts.size(); ++part) {
        parts[part] = sums.load_whole(token, pack * parts.size() + part);
      }
      gradient.store(token, pack, [&](int i) {
        return own.is_active != 0
                   ? (own.factor * parts[i / kWide][i % kWide] + missed * w[i]) * scale
                   : 0;
      });
    });
  }

 private:
  static C10_DEVICE T entry(const void* array, int64_t index) {
    return array == nullptr ? 0 : static_cast<const T*>(array)[index];
  }

  // 0 times infinity is 0.
  static C10_DEVICE double times(double a, double b) { return a == 0 ? 0 : a * b; }

  static C10_DEVICE T rounded(T value) { return static_cast<T>(static_cast<scalar_t>(value)); }

  template <typename Work>
  static C10_DEVICE const TokenFactors<T>& factors_of(const Work& work, int64_t token) {
    return static_cast<const TokenFactors<T>*>(work.factors)[token];
  }

  C10_DEVICE int64_t choose(int64_t token) const {
    const int64_t target = call_.targets[token];
    if (target == call_.ignore_index) {
      return token % call_.classes;
    }
    assert_target(target, call_.classes,
                  call_.is_loss ? "aten_ops::linear_cross_entropy: target is out of range"
                                : "aten_ops::linear_token_log_probs: index is out of range");
    return target;
  }

  // By steps that double and then halve, as most classes have few tokens.
  C10_DEVICE int64_t end_of_class(const int32_t* sorted, int64_t first) const {
    const auto belongs = [&](int64_t i) { return i < call_.tokens && sorted[i] == sorted[first]; };
    int64_t last = first;
    int64_t step = 1;
    for (; belongs(last + step); step *= 2) {
      last += step;
    }
    for (step /= 2; step > 0; step /= 2) {
      last += belongs(last + step) ? step : 0;
    }
    return last + 1;
  }

  C10_DEVICE T base_for(const TokenRecord& record) const {
    return base_of_weights(static_cast<T>(record.top), static_cast<T>(record.target), sharpness_);
  }

  C10_DEVICE void write_results(const std::array<void*, 4>& results, int64_t token,
                                const TokenRecord& record) const {
    const TokenTotals totals(record, sharpness_);
    const bool is_ignored = call_.targets[token] == call_.ignore_index;
    const double surprise = totals.sum > 0 ? totals.target_drop + totals.log_sum : totals.sum;
    double smoothing = 0;
    if (call_.shares != nullptr) {
      const double drops = record.moment + times(record.mass, totals.top - record.top);
      smoothing = totals.sum > 0 ? drops * sharpness_ + record.mass * totals.log_sum +
                                       times(entry(call_.shares, call_.chosen[token]), surprise)
                                 : totals.sum;
    }
    const std::array values{is_ignored ? 0 : 0 - surprise,
                            call_.is_loss ? 0 : totals.log_sum + totals.mean_drop,
                            std::fma(totals.top, double{sharpness_}, totals.log_sum), smoothing};
    for (size_t i = 0; i < values.size(); ++i) {
      static_cast<T*>(results[i])[token] =
          static_cast<T>(is_ignored && call_.is_loss ? 0 : values[i]);
    }
  }

  LinearCall call_;
  T sharpness_;
};

}  // namespace aten_ops::native
