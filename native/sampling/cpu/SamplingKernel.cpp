#include <ATen/CPUGeneratorImpl.h>

#include <numeric>
#include <span>

#include "dispatch/Types.h"
#include "native/core/IntMath.h"
#include "native/core/Parallel.h"
#include "native/core/Rows.h"
#include "native/cpu/Convert.h"
#include "native/cpu/Math.h"
#include "native/sampling/Rules.h"
#include "native/sampling/cpu/Kernels.h"

// A thread takes a row, in passes over its tiles. A histogram finds the few tokens among which a
// filter cuts, and only those are put in order.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {
namespace {

using namespace sampling;

// The index of the amount that `share` of their sum falls into. That amount is not 0.
template <typename Amount>
int pick(std::span<const Amount> amounts, double share) {
  auto rest = share * std::accumulate(amounts.begin(), amounts.end(),
                                      std::common_type_t<Amount, double>(0));
  int picked = 0;
  for (int i = 0; i < std::ssize(amounts) && rest >= 0; ++i) {
    picked = amounts[i] > 0 ? i : picked;
    rest -= amounts[i];
  }
  return picked;
}

template <typename scalar_t>
class RowSampler {
  using T = at::opmath_type<scalar_t>;
  using V = Vec<T>;
  using Sum = std::conditional_t<sizeof(T) == 4, double, long double>;

  static constexpr int kTile = 256;
  static constexpr int kMostBins = 2048;

  struct Candidate {
    Cut<T> rank;
    T amount;
  };

 public:
  // It lasts from row to row.
  struct Scratch {
    std::vector<Sum> amounts;
    std::vector<Candidate> candidates;
  };

  RowSampler(const Rows& rows, int64_t item, const Call& call, Scratch& scratch)
      : call_(call),
        scratch_(scratch),
        operands_{rows.locate(item)},
        step_(rows.steps[1]),
        tokens_(static_cast<int>(rows.length)),
        row_(call.row_of(operands_.data[0])),
        rules_({call.settings[kTemperature][row_], call.settings[kTopK][row_],
                call.settings[kTopP][row_], call.settings[kMinP][row_]},
               tokens_) {}

  void run(uint64_t of_generator) {
    find_top();
    if (top_ > -kInfinity<T>) {
      if (top_ == kInfinity<T>) {
        cut_ = Cut<T>::at_least(top_);
      }
      if (rules_.is_greedy()) {
        cut_ = {top_, first_top()};
      } else if (rules_.top_k > 0) {
        select(/*by_mass=*/false);
      }
      if (rules_.has_top_p()) {
        select(/*by_mass=*/true);
      }
      if (rules_.min_p > 0) {
        cut_ = cut_.stricter(rules_.cut_by_min_p(top_));
      }
    }
    if (call_.job == Job::Draw) {
      draw(call_.seed_of(row_, of_generator));
    } else if (call_.job == Job::Gradient) {
      const Slopes<T> slopes(call_, row_, rules_, top_, weigh_tiles());
      write([&](int first, int i) { return slopes(first + i, weights_[i]); });
    } else {
      write([&](int /*first*/, int i) { return rules_.filtered(call_.job, logits_[i], top_); });
    }
  }

 private:
  // Fills `logits_` with a tile, and -inf for what is cut or past the end. Returns its length.
  int load(int first) {
    const int count = std::min(kTile, tokens_ - first);
    convert_run(operands_.operand<const scalar_t>(1) + first * step_, step_, logits_.data(), 1,
                count);
    std::fill_n(&logits_[count], round_up(count, V::size()) - count, -kInfinity<T>);
    if (cut_.logit > -kInfinity<T>) {
      const Cut<T> cut = cut_;
      for (int i = 0; i < count; ++i) {
        logits_[i] = cut.keeps(logits_[i], first + i) ? logits_[i] : -kInfinity<T>;
      }
    }
    return count;
  }

  // Fills `weights_` for the tile, and returns their sum.
  T weigh(int count) {
    const V top(std::isfinite(top_) || top_ > 0 ? top_ : 0);
    const V inverse(1 / rules_.temperature);
    V sum(0);
    for (int i = 0; i < count; i += V::size()) {
      const V x = V::loadu(&logits_[i]);
      const V weight = fast_exp(((x - top) * inverse) & (x < top));
      weight.store(&weights_[i]);
      sum = sum + weight;
    }
    return lanes_of(reduce_lanes(sum, std::plus()))[0];
  }

  template <typename Body>
  void for_each_tile(const Body& body) {
    for (int first = 0; first < tokens_; first += kTile) {
      body(first, load(first));
    }
  }

  void find_top() {
    V top(-kInfinity<T>);
    V is_nan(0);
    for_each_tile([&](int /*first*/, int count) {
      for (int i = 0; i < count; i += V::size()) {
        const V x = V::loadu(&logits_[i]);
        top = Max{}(top, x);
        is_nan = is_nan | x.isnan();
      }
    });
    top_ = any_of(is_nan) ? kNaN<T> : lanes_of(reduce_lanes(top, Max{}))[0];
  }

  int first_top() {
    for (int first = 0;; first += kTile) {
      const auto end = logits_.begin() + load(first);
      if (const auto found = std::find(logits_.begin(), end, top_); found != end) {
        return first + static_cast<int>(found - logits_.begin());
      }
    }
  }

  // Moves the cut to where the count of the tokens reaches top-k, or their mass top-p's goal.
  void select(bool by_mass) {
    // The last bin takes all that lies further down, and the one after it what is not kept.
    const int bins = std::min(tokens_ / 8 + 1, kMostBins);
    const auto last = static_cast<T>(bins - 1);
    // Top-p's cut lies no further below the top than this.
    const T reach =
        by_mass ? rules_.temperature * std::log(static_cast<T>(tokens_) / (1 - rules_.top_p)) : 32;
    const T scale = last / reach;
    std::array<int, kTile> places;
    const auto place = [&](int count) {
      const T top = top_;
      for (int i = 0; i < count; ++i) {
        const T depth = (top - logits_[i]) * scale;
        places[i] = static_cast<int>(depth < last ? depth : last) + (logits_[i] == -kInfinity<T>);
      }
      for (int i = 0; i < count; ++i) {
        places[i] = logits_[i] == top ? 0 : places[i];
      }
    };
    std::vector<Sum>& histogram = scratch_.amounts;
    histogram.assign(bins + 1, 0);
    weights_.fill(1);
    for_each_tile([&](int /*first*/, int count) {
      if (by_mass) {
        weigh(count);
      }
      place(count);
      for (int i = 0; i < count; ++i) {
        if (places[i] < bins) {
          histogram[places[i]] += weights_[i];
        }
      }
    });

    const Sum total = std::accumulate(histogram.begin(), histogram.end(), Sum(0));
    Sum need = by_mass ? rules_.goal(static_cast<double>(total)) : rules_.top_k;
    int bin = 0;
    for (; bin < bins && histogram[bin] < need; ++bin) {
      need -= histogram[bin];
    }
    if (bin == bins) {
      return;
    }
    scratch_.candidates.clear();
    for_each_tile([&](int first, int count) {
      place(count);
      if (by_mass && std::count(places.begin(), places.begin() + count, bin) > 0) {
        weigh(count);
      }
      for (int i = 0; i < count; ++i) {
        if (places[i] == bin) {
          scratch_.candidates.push_back({{logits_[i], first + i}, weights_[i]});
        }
      }
    });
    cut_ = reaching(scratch_.candidates, need);
  }

  // The candidate at which their amounts, in order of rank, reach `need`.
  static Cut<T> reaching(std::span<Candidate> candidates, Sum need) {
    while (candidates.size() > 1) {
      const size_t half = candidates.size() / 2;
      std::ranges::nth_element(candidates, candidates.begin() + static_cast<int64_t>(half),
                               &Cut<T>::is_before, &Candidate::rank);
      Sum ahead = 0;
      for (const Candidate& each : candidates.first(half)) {
        ahead += each.amount;
      }
      candidates = ahead >= need ? candidates.first(half) : candidates.subspan(half);
      need -= ahead >= need ? 0 : ahead;
    }
    return candidates[0].rank;
  }

  // Leaves each tile's mass in the scratch, and returns their sum.
  T weigh_tiles() {
    std::vector<Sum>& masses = scratch_.amounts;
    masses.clear();
    for_each_tile([&](int /*first*/, int count) { masses.push_back(weigh(count)); });
    return static_cast<T>(std::accumulate(masses.begin(), masses.end(), Sum(0)));
  }

  // A tile, and then one of its tokens.
  void draw(uint64_t seed) {
    int64_t& index = call_.indices[row_];
    T& log_probability = *operands_.operand<T>(0);
    if (!(top_ > -kInfinity<T>)) {
      index = -1;
      log_probability = kNaN<T>;
    } else if (rules_.is_greedy()) {
      index = cut_.index;
      log_probability = 0;
    } else {
      const T mass = weigh_tiles();
      const int first = kTile * pick<Sum>(scratch_.amounts, random_uniform(seed, 1));
      const int count = load(first);
      weigh(count);
      const int place = pick<T>(std::span(weights_).first(count), random_uniform(seed, 2));
      index = first + place;
      log_probability = rules_.log_probability(logits_[place], top_, mass);
    }
  }

  template <typename Value>
  void write(const Value& value) {
    for_each_tile([&](int first, int count) {
      if (call_.job == Job::Gradient) {
        weigh(count);
      }
      for (int i = 0; i < count; ++i) {
        logits_[i] = value(first, i);
      }
      convert_run(logits_.data(), 1, operands_.operand<scalar_t>(0) + first, 1, count);
    });
  }

  const Call& call_;
  Scratch& scratch_;
  Row operands_;
  int64_t step_;
  int tokens_;
  int64_t row_;
  Rules<T> rules_;
  T top_ = 0;
  Cut<T> cut_ = Cut<T>::at_least(-kInfinity<T>);
  alignas(V) std::array<T, kTile + 1> logits_;
  alignas(V) std::array<T, kTile> weights_;
};

uint64_t next_seed(const std::optional<at::Generator>& generator) {
  auto* const source = at::get_generator_or_default<at::CPUGeneratorImpl>(
      generator, at::detail::getDefaultCPUGenerator());
  const std::scoped_lock lock(source->mutex_);
  return source->random64();
}

}  // namespace

void sample_rows(const Rows& rows, const Call& call,
                 const std::optional<at::Generator>& generator) {
  const uint64_t seed = call.job == Job::Draw && call.seeds == nullptr ? next_seed(generator) : 0;
  dispatch_floating(rows.dtypes[1], [&]<typename scalar_t>() {
    parallel_for(rows.count(), ceil_div(kGrainElements, rows.length + 64),
                 [&](int64_t begin, int64_t end) {
                   typename RowSampler<scalar_t>::Scratch scratch;
                   for (int64_t item = begin; item < end; ++item) {
                     RowSampler<scalar_t>(rows, item, call, scratch).run(seed);
                   }
                 });
  });
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
