#pragma once

#include <cooperative_groups/reduce.h>

#include "native/sampling/cuda/Crew.cuh"
#include "native/sampling/cuda/Part.cuh"

// Finds where the tokens, in order of rank, reach a count or a mass. That is a quickselect. A
// histogram guesses a narrow range of logits, and a pass then measures what lies above it and in
// it. Only the measurement decides. Once few tokens are in the range, each block ranks its own
// among them all.
namespace aten_ops::native::cuda {

template <typename T>
struct Range {
  T low;
  T high;
};

// Of the tokens above a range, and of those inside it. An Amount is a count or a mass.
template <typename T, typename Amount>
struct Tally {
  T least;
  T most;
  Amount above;
  Amount inside;
  int count;

  template <typename Other>
  __device__ Tally operator+(const Tally<T, Other>& other) const {
    return {::fmin(least, other.least), ::fmax(most, other.most), above + other.above,
            inside + other.inside, count + other.count};
  }
};

template <typename T>
struct SearchMemory {
  static constexpr int kBins = kWarpSize * kWarpSize;
  static constexpr int kOwnCandidates = 128;
  static constexpr int kAllCandidates = 512;

  // Amounts in fixed point add up alike in any order.
  using Units = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  struct Ranked {
    sampling::Cut<T> rank;
    Units units;
  };

  struct Histogram {
    uint32_t fine[kBins + kWarpSize];  // with a spare one for each lane
    uint32_t coarse[kWarpSize];
  };

  union {
    Histogram histogram;
    Ranked all[kAllCandidates];
  };
  // Peers may still read those of one measurement during the next, so there are two.
  sampling::Cut<T> own[2][kOwnCandidates];
  union Tallies {
    Tally<T, int> of_counts;
    Tally<T, T> of_masses;
  } tallies[2];
  int taken;  // of `own`
  int bin;
};

template <typename scalar_t, bool ByMass>
class Search {
  using Row = Part<scalar_t>;
  using T = typename Row::T;
  using Batch = typename Row::Batch;
  using Cut = sampling::Cut<T>;
  using Memory = SearchMemory<T>;
  using Amount = std::conditional_t<ByMass, T, int>;
  using OfBlock = Tally<T, Amount>;
  using OfRow = Tally<T, std::conditional_t<ByMass, double, int>>;

  static_assert(sizeof(Memory) <= search_bytes(sizeof(T)));

 public:
  const Crew& crew;
  const Row& part;
  const sampling::Rules<T>& rules;
  const Weigh<T> weigh;
  Memory& memory;
  int& turn;
  mutable int count_of_peer = 0;  // in the last measurement, of block crew.lane()

  // Gives a cut that holds for this block's part. It lies in `found`, which the search narrows, and
  // likely in `spread`. `total` is the amount of all tokens, or 0 to measure them all first.
  __device__ Cut run(Range<T>& found, Range<T> spread, double total) const {
    // Without this, rounding could send the search from one side of a range to the other.
    constexpr double kSlack = ByMass ? std::numeric_limits<T>::epsilon() : 0;
    Range<T> bracket = found;
    double above = 0;
    double goal = ByMass ? rules.goal(total) : rules.top_k;
    bool guesses = total > 0 && spread.low < spread.high;
    found = total > 0 && !guesses ? spread : bracket;
    while (true) {
      if (guesses) {
        found = guess(bracket, spread, goal - above, total);
      }
      const OfRow tally = measure(found);
      goal = ByMass && goal == 0 ? rules.goal(tally.inside) : goal;
      guesses = false;
      if (goal * (1 + kSlack) <= tally.above && found.high < bracket.high) {
        found = bracket = {::nextafter(found.high, kInfinity<T>), bracket.high};
      } else if (goal * (1 - kSlack) > tally.above + tally.inside && found.low > bracket.low) {
        found = bracket = {bracket.low, ::nextafter(found.low, -kInfinity<T>)};
      } else if (fits(tally)) {
        return rank(found, tally, goal - tally.above);
      } else if (tally.least == tally.most) {
        return break_ties(tally.most, goal - tally.above);
      } else if (goal - tally.above >= tally.inside) {
        return Cut::at_least(found.low);
      } else {
        spread = bracket = {tally.least, tally.most};
        above = tally.above;
        total = tally.inside;
        guesses = true;
      }
    }
  }

 private:
  static __device__ int lane() { return Row::thread() % kWarpSize; }
  static __device__ int warp() { return Row::thread() / kWarpSize; }
  static __device__ int warps() { return Row::threads() / kWarpSize; }

  __device__ Amount amount(T logit) const {
    if constexpr (ByMass) {
      return weigh(logit);
    } else {
      return 1;
    }
  }

  __device__ OfBlock* own_tally() const {
    if constexpr (ByMass) {
      return &memory.tallies[turn].of_masses;
    } else {
      return &memory.tallies[turn].of_counts;
    }
  }

  static __device__ uint32_t rounded_up(T value) {
    return sizeof(T) == 4 ? __float2uint_ru(static_cast<float>(value)) : __double2uint_ru(value);
  }

  // After top-k, or for it, most packs hold nothing of interest.
  __device__ bool are_few() const { return rules.top_k > 0; }

  // A part of `bracket` in which the tokens of `spread` likely reach `need`, out of `total`.
  __device__ Range<T> guess(Range<T> bracket, Range<T> spread, double need, double total) const {
    constexpr int kBins = Memory::kBins;
    auto& histogram = memory.histogram;
    __syncthreads();
    for (int bin = Row::thread(); bin < kBins + kWarpSize; bin += Row::threads()) {
      histogram.fine[bin] = 0;
    }
    __syncthreads();
    // Halves cannot overflow. Bins are centred on multiples of their width.
    const T half_high = spread.high / 2;
    const T per_half = ::fmin((kBins - 1) / (half_high - spread.low / 2), kLargest<T>);
    const T per_amount = ByMass ? ::fmin(T(0x1p31) / static_cast<T>(total), kLargest<T>) : 1;
    const auto add = [&](const Batch& batch) {
#pragma unroll
      for (const T logit : batch.logits) {
        const auto depth = static_cast<float>(::fma(logit, T(-0.5), half_high) * per_half);
        const uint32_t bin = __float_as_uint(depth + 0x1p23F) % kBins;
        const uint32_t units = ByMass ? rounded_up(weigh(logit) * per_amount) : 1;
        // A branch around each atomic takes several times as long as adding to a spare bin.
        const bool counts = (logit >= spread.low) & (logit <= spread.high);
        atomicAdd(&histogram.fine[counts ? bin : kBins + lane()], units);
      }
    };
    part.for_each(add, are_few(), spread.low);
    __syncthreads();
    for (int group = warp(); group < kWarpSize; group += warps()) {
      const uint32_t sum = __reduce_add_sync(kAllLanes, histogram.fine[group * kWarpSize + lane()]);
      if (lane() == 0) {
        histogram.coarse[group] = sum;
      }
    }
    crew.sync();
    if (warp() == 0) {
      const double scaled = ByMass ? need * per_amount * (1 - 0x1p-20) : need;
      uint32_t units = ::max(static_cast<uint32_t>(::fmax(scaled, 0.0)), 1U);
      const int group = descend(histogram.coarse, units);
      const int bin = group < 0 ? -1 : descend(histogram.fine + group * kWarpSize, units);
      if (lane() == 0) {
        memory.bin = group < 0 ? -1 : group * kWarpSize + bin;
      }
    }
    __syncthreads();

    // A little more than the bin, for tokens on its edges.
    const auto edge = [&](T bins_down) {
      const T half = half_high - bins_down / per_half;
      return ::fmin(::fmax(2 * half, bracket.low), bracket.high);
    };
    const int bin = memory.bin;
    Range<T> range{bracket.low, spread.low};
    if (bin >= 0) {
      range = {edge(bin + T(0.5625)), edge(bin - T(0.5625))};
    }
    if (range.low == bracket.low && range.high == bracket.high) {
      const T middle = range.low / 2 + range.high / 2;
      range.low = middle > range.low && middle < range.high ? middle : range.high;
    }
    return range;
  }

  // For a warp: the first of 32 bins at which the sums over all blocks reach `units`, or -1. It
  // takes those of the bins before from `units`.
  __device__ int descend(uint32_t* bins, uint32_t& units) const {
    uint32_t own = 0;
#pragma unroll 8
    for (int peer = 0; peer < crew.blocks; ++peer) {
      own += *crew.in(peer, bins + lane());
    }
    uint32_t through = own;
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const uint32_t before = __shfl_up_sync(kAllLanes, through, distance);
      through += lane() >= distance ? before : 0;
    }
    const int first = __ffs(static_cast<int>(__ballot_sync(kAllLanes, through >= units))) - 1;
    units -= __shfl_sync(kAllLanes, through - own, ::max(first, 0));
    return first;
  }

  // Each block also keeps some of its tokens in the range.
  __device__ OfRow measure(Range<T> range) const {
    turn ^= 1;
    RunningSum<Amount> above;
    RunningSum<Amount> inside;
    OfBlock own{kInfinity<T>, -kInfinity<T>, 0, 0, 0};
    int slot = 0;
    const auto add = [&](const Batch& batch) {
      const auto if_above = [&](T logit) {
        const Amount each = amount(logit);
        return logit > range.high ? each : Amount(0);
      };
      above.add(batch.fold(if_above, std::plus<Amount>()));
      const auto bit = [&](int i) {
        return (batch.logits[i] >= range.low) & !(batch.logits[i] > range.high) ? 1U << i : 0U;
      };
      uint32_t rest = fold_tree<Row::kBatch>(bit, std::bit_or<uint32_t>());
      for (; rest != 0; rest &= rest - 1) {
        const int index = batch.index(__ffs(static_cast<int>(rest)) - 1);
        const T logit = part[index];
        inside.add(amount(logit));
        own = own + OfBlock{logit, logit, 0, 0, 1};
        slot = slot < Memory::kOwnCandidates ? atomicAdd(&memory.taken, 1) : slot;
        if (slot < Memory::kOwnCandidates) {
          memory.own[turn][slot] = {logit, index};
        }
      }
    };
    part.for_each(add, are_few(), range.low);
    own.above = above.total;
    own.inside = inside.total;
    own = reduce_block(own, [](const OfBlock& a, const OfBlock& b) { return a + b; });
    if (Row::thread() == 0) {
      *own_tally() = own;
      memory.taken = 0;
    }
    crew.sync();
    OfRow all{kInfinity<T>, -kInfinity<T>, 0, 0, 0};
    if (crew.lane() < crew.blocks) {
      all = all + *crew.in(crew.lane(), own_tally());
    }
    count_of_peer = all.count;
    return reduce_crew(all, [](const OfRow& a, const OfRow& b) { return a + b; });
  }

  __device__ bool fits(const OfRow& tally) const {
    return __all_sync(kAllLanes, count_of_peer <= Memory::kOwnCandidates) != 0 &&
           tally.count <= Memory::kAllCandidates;
  }

  __device__ int count_of(int peer) const { return __shfl_sync(kAllLanes, count_of_peer, peer); }

  __device__ int count_before(int peer) const {
    return __reduce_add_sync(kAllLanes, lane() < peer ? count_of_peer : 0);
  }

  // The last of this block's tokens in `range` that less than `need` lies ahead of, in that range.
  __device__ Cut rank(Range<T> range, const OfRow& tally, double need) const {
    namespace cg = cooperative_groups;
    using Units = typename Memory::Units;
    constexpr T kWhole = Units{1} << (8 * sizeof(Units) - 1);
    const auto inside = static_cast<T>(tally.inside);
    for (int peer = warp(); peer < crew.blocks; peer += warps()) {
      const int first = count_before(peer);
      for (int i = lane(), count = count_of(peer); i < count; i += kWarpSize) {
        const Cut token = *crew.in(peer, &memory.own[turn][i]);
        const T units = ByMass ? ::rint(weigh(token.logit) / inside * kWhole) : 1;
        memory.all[first + i] = {token, units > 0 ? static_cast<Units>(units) : 0};
      }
    }
    __syncthreads();
    const double limit = ByMass ? need / tally.inside * kWhole : need;
    const auto lanes = cg::tiled_partition<kWarpSize>(cg::this_thread_block());
    Cut last = Cut::above(range.high);
    for (int i = warp(), count = count_of(crew.rank); i < count; i += warps()) {
      const Cut token = memory.own[turn][i];
      Units ahead = 0;
      for (int other = lane(); other < tally.count; other += kWarpSize) {
        ahead += memory.all[other].rank.is_before(token) ? memory.all[other].units : 0;
      }
      if (static_cast<double>(cg::reduce(lanes, ahead, cg::plus<Units>())) < limit) {
        last = last.looser(token);
      }
    }
    return reduce_block(last, [](const Cut& a, const Cut& b) { return a.looser(b); });
  }

  // Keeps the first of the tokens that have `logit`, until they reach `need`.
  __device__ Cut break_ties(T logit, double need) const {
    const double wanted = ::ceil(need / amount(logit)) - count_before(crew.rank);
    if (const int all = count_of(crew.rank); !(wanted > 0) || wanted >= all) {
      return wanted > 0 ? Cut::at_least(logit) : Cut::above(logit);
    }
    auto rest = static_cast<int>(wanted);
    int begin = part.first();
    for (int end = begin + part.length(); end - begin > 1;) {
      const int middle = begin + (end - begin) / 2;
      int count = 0;
      for (int index = begin + Row::thread(); index < middle; index += Row::threads()) {
        count += part[index] == logit ? 1 : 0;
      }
      count = reduce_block(count, std::plus<int>());
      (count >= rest ? end : begin) = middle;
      rest -= count >= rest ? 0 : count;
    }
    return {logit, begin};
  }
};

}  // namespace aten_ops::native::cuda
