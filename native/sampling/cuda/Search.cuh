#pragma once

#include "native/core/CompensatedSum.h"
#include "native/sampling/cuda/Histogram.cuh"
#include "native/sampling/cuda/Part.cuh"
#include "native/sampling/cuda/Weigh.cuh"

// Finds where the tokens, in order of rank, reach a count or a mass. That is a quickselect. A
// histogram guesses a narrow range of logits, and a pass then measures what lies above it and in
// it. Only the measurement decides. Once few tokens are in the range, each block ranks its own
// among them all.
namespace aten_ops::native::cuda {

template <typename T>
struct SearchMemory {
  static constexpr int kOwnCandidates = 256;
  static constexpr int kAllCandidates = 480;

  // Amounts in fixed point add up alike in any order.
  using Units = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  struct All {
    sampling::Cut<T> ranks[kAllCandidates];
    Units units[kAllCandidates];
  };

  union {
    Histogram histogram;
    All all;
  };
  // Peers may still read those of one measurement during the next, so there are two.
  sampling::Cut<T> own[2][kOwnCandidates];
  int taken[2];
  sampling::Cut<T> last_of_warp[Crew::kMostWarps];
  int ties_of_warp[Crew::kMostWarps];
  int2 tie;
};

// What a search has found.
template <typename T>
struct Found {
  sampling::Cut<T> cut;  // it holds for this block's part
  T low;                 // no logit of the row that is kept lies below
  T mass;                // of the thread's tokens that are kept, or -1 if that is not known
};

template <typename scalar_t, bool ByMass>
class Search {
  using Row = Part<scalar_t>;
  using T = typename Row::T;
  using Batch = typename Row::Batch;
  using Cut = sampling::Cut<T>;
  using Memory = SearchMemory<T>;
  using Amount = std::conditional_t<ByMass, T, int>;

  static_assert(sizeof(Memory) <= search_bytes(sizeof(T)));
  static_assert(Row::kRound <= 64);

  struct Count {
    int total = 0;
    __device__ void add(int term) { total += term; }
  };
  using Sum = std::conditional_t<ByMass, CompensatedSum<T>, Count>;

  // Of the tokens above a range, and of those inside it.
  struct alignas(16) Tally {
    T least = kInfinity<T>;
    T most = -kInfinity<T>;
    Amount above = 0;
    Amount inside = 0;

    __device__ Tally operator+(const Tally& other) const {
      return {::fmin(least, other.least), ::fmax(most, other.most), above + other.above,
              inside + other.inside};
    }
  };

  struct Guess {
    int bin;
    T mass;
  };

 public:
  // `turn` lasts from one search to the next.
  __device__ Search(Crew& crew, const Row& part, const sampling::Rules<T>& rules,
                    const Weigh<T>& weigh, T top_of_thread, Memory& memory, int& turn)
      : crew_(crew),
        part_(part),
        rules_(rules),
        weigh_(weigh),
        top_of_thread_(top_of_thread),
        memory_(memory),
        turn_(turn) {}

  // The cut lies in `bracket`, and likely in `spread`. The amount of all tokens is at most `bound`,
  // or that is 0, to measure them all first.
  __device__ Found<T> run(Range<T> bracket, Range<T> spread, T bound) {
    // Without this, rounding could send the search from one side of a range to the other.
    constexpr Amount kSlack = std::numeric_limits<Amount>::epsilon();
    Amount goal = 0;  // until the whole mass is known
    Amount need = 0;
    bool guesses = bound > 0 && spread.low < spread.high;
    bool by_tops = !ByMass && rules_.top_k <= ::min(Memory::kOwnCandidates / 2,
                                                    crew_.blocks * Crew::threads() / 4);
    Range<T> range = bracket;
    for (;; by_tops = false) {
      if (guesses) {
        const auto [guessed, mass] = guess(bracket, spread, need, bound, by_tops);
        goal = goal == 0 ? goal_of(mass) : goal;
        range = guessed;
      }
      const Tally tally = measure(range);
      goal = goal == 0 ? goal_of(tally.inside) : goal;
      need = goal - tally.above;
      guesses = false;
      if (need <= -goal * kSlack && range.high < bracket.high) {
        range = bracket = {next_above(range.high), bracket.high};
      } else if (need - goal * kSlack > tally.inside && range.low > bracket.low) {
        range = bracket = {bracket.low, -next_above(-range.low)};
      } else if (const bool are_tied = tally.least == tally.most; candidates_fit() || are_tied) {
        const Cut cut = are_tied ? break_ties(tally.most, need)
                                 : rank(range, static_cast<T>(tally.inside), need);
        return {cut, range.low, mass_kept_by(cut)};
      } else if (need >= tally.inside) {
        return {Cut::at_least(range.low), range.low, -1};
      } else {
        spread = bracket = {tally.least, tally.most};
        bound = static_cast<T>(tally.inside);
        guesses = true;
      }
    }
  }

 private:
  __device__ Amount amount(T logit) const {
    if constexpr (ByMass) {
      return weigh_(logit);
    } else {
      return 1;
    }
  }

  __device__ Amount goal_of(T mass) const {
    if constexpr (ByMass) {
      return rules_.goal(mass);
    } else {
      return rules_.top_k;
    }
  }

  // A part of `bracket` in which the tokens of `spread` likely reach `need`, or the goal if that is
  // 0, and the mass of all tokens. The k-th of the threads' tops lies a little below a small
  // top-k's cut, and takes no pass to find.
  __device__ std::pair<Range<T>, T> guess(Range<T> bracket, Range<T> spread, Amount need, T bound,
                                          bool by_tops) {
    const Bins<T> bins(spread);
    T scale = 1;
    if constexpr (ByMass) {
      const T whole = ::fmax(weigh_(spread.high), bound * T(0x1p-8));
      scale = ::fmin(T(0x1p23) * fast_reciprocal(whole), kLargest<T>);
    }
    Histogram& histogram = memory_.histogram;
    histogram.clear();
    Sum own;
    if (by_tops) {
      histogram.add(bins.of(top_of_thread_), 1);
    } else {
      part_.for_each([&](const Batch& batch) {
        const auto add = [&](T logit) {
          const Amount each = amount(logit);
          histogram.add(bins.of(logit), ByMass ? rounded_product(static_cast<T>(each), scale) : 1);
          return each;
        };
        own.add(batch.fold(add, std::plus<Amount>()));
      });
    }
    const T of_warp = ByMass ? reduce_warp(static_cast<T>(own.total), UnfusedPlus{}) : 0;
    histogram.add_up_groups();
    crew_.post(of_warp);
    const auto [bin, mass] = crew_.follow([&] {
      const auto records = crew_.records(T(0));
      const uint32_t of_group = histogram.of_group(crew_);
      const T all = ByMass ? sum_of(records) : 0;
      const T units = static_cast<T>(need == 0 ? goal_of(all) : need) * scale;
      return Guess{histogram.find(crew_, of_group, static_cast<uint32_t>(::fmax(units, T(1)))),
                   all};
    });

    const auto within = [&](T logit) { return ::fmin(::fmax(logit, bracket.low), bracket.high); };
    Range<T> range{bracket.low, spread.low};
    if (bin >= 0) {
      range = {within(bins.around(bin).low),
               by_tops ? bracket.high : within(bins.around(bin).high)};
    }
    if (!by_tops && range.low == bracket.low && range.high == bracket.high) {
      const T middle = range.low / 2 + range.high / 2;
      range.low = middle > range.low && middle < range.high ? middle : range.high;
    }
    return {range, mass};
  }

  // Calls visit(token) for the tokens of `marks_`, whose bit 0 stands for place `first`.
  template <typename Visit>
  __device__ void for_each_marked(int first, const Visit& visit) const {
#pragma unroll 1
    for (uint64_t rest = marks_; rest != 0; rest &= rest - 1) {
      const int index = part_.index(first + __ffsll(static_cast<int64_t>(rest)) - 1);
      visit(Cut{part_[index], index});
    }
  }

  // Each block also keeps its tokens in the range as candidates, as far as they fit.
  __device__ Tally measure(Range<T> range) {
    turn_ ^= 1;
    Sum above;
    Sum inside;
    Tally own;
    marks_ = 0;
#pragma unroll 1
    for (int first = 0; part_.reaches(first); first += Row::kRound) {
      marks_ = 0;
      const auto add = [&](const Batch& batch) {
        const auto is_above = [&](T logit) { return logit > range.high; };
        const uint32_t higher = batch.marks(is_above);
        const uint32_t inside = batch.marks([&](T logit) { return logit >= range.low; }) & ~higher;
        marks_ |= uint64_t{inside} << (batch.place - first);
        if constexpr (ByMass) {
          const auto if_above = [&](T logit) {
            return weigh_(logit) * static_cast<T>(is_above(logit));
          };
          above.add(batch.fold(if_above, std::plus<T>()));
        } else {
          above.add(__popc(higher));
        }
      };
      part_.for_each_of_round(first, add);
      int slot = marks_ != 0 ? atomicAdd(&memory_.taken[turn_], __popcll(marks_)) : 0;
      for_each_marked(first, [&](const Cut& token) {
        inside.add(amount(token.logit));
        own = own + Tally{token.logit, token.logit};
        if (slot < Memory::kOwnCandidates) {
          memory_.own[turn_][slot++] = token;
        }
      });
    }
    own.above = above_of_thread_ = above.total;
    own.inside = inside.total;
    crew_.post(reduce_warp(own, std::plus<Tally>()));

    count_of_peer_ = crew_.in_or(Crew::lane(), memory_.taken[turn_], 0);
    if (Crew::thread() == 0) {
      memory_.taken[turn_ ^ 1] = 0;
    }
    return crew_.follow([&] { return sum_of(crew_.records(Tally{})); });
  }

  template <typename Record>
  static __device__ Record sum_of(const std::array<Record, Crew::kRecordsPerLane>& records) {
    const auto record = [&](int i) { return records[i]; };
    return reduce_warp(fold_tree<Crew::kRecordsPerLane>(record, std::plus<Record>()),
                       std::plus<Record>());
  }

  __device__ int count_of(int peer) const { return __shfl_sync(kAllLanes, count_of_peer_, peer); }

  __device__ int count_before(int peer) const {
    return __reduce_add_sync(kAllLanes, Crew::lane() < peer ? count_of_peer_ : 0);
  }

  __device__ bool candidates_fit() const {
    return (__all_sync(kAllLanes, count_of_peer_ <= Memory::kOwnCandidates) != 0) &
           (count_before(crew_.blocks) <= Memory::kAllCandidates);
  }

  // The last of this block's candidates that less than `need` of their amount lies ahead of.
  __device__ Cut rank(Range<T> range, T inside, Amount need) const {
    using Units = typename Memory::Units;
    constexpr T kWhole = Units{1} << (8 * sizeof(Units) - 1);
    // The cut lies among weights that are too small for this only by rounding.
    const T scale = ByMass ? ::rint(::fmin(kWhole * fast_reciprocal(inside), kLargest<T>)) : 1;
#pragma unroll 1
    for (int peer = Crew::warp(); peer < crew_.blocks; peer += Crew::warps()) {
      const int first = count_before(peer);
#pragma unroll 1
      for (int i = Crew::lane(), count = count_of(peer); i < count; i += kWarpSize) {
        const Cut token = Crew::in(peer, memory_.own[turn_][i]);
        memory_.all.ranks[first + i] = token;
        memory_.all.units[first + i] = static_cast<Units>(::rint(amount(token.logit) * scale));
      }
    }
    const auto limit =
        static_cast<Units>(::ceil(::fmin(::fmax(need * scale, T(0)), T(1.5) * kWhole)));
    const int all = count_before(crew_.blocks);
    __syncthreads();
    Cut last = Cut::above(range.high);
#pragma unroll 1
    for (int i = Crew::warp(), count = count_of(crew_.rank); i < count; i += Crew::warps()) {
      const Cut token = memory_.own[turn_][i];
      Units ahead = 0;
#pragma unroll 2
      for (int other = Crew::lane(); other < all; other += kWarpSize) {
        const Units units = memory_.all.units[other];
        ahead += Cut(memory_.all.ranks[other]).is_before(token) ? units : 0;
      }
      if (reduce_warp(ahead, cooperative_groups::plus<Units>()) < limit) {
        last = last.looser(token);
      }
    }
    if (Crew::lane() == 0) {
      memory_.last_of_warp[Crew::warp()] = last;
    }
    __syncthreads();
    const auto of_warp = [&](int warp) { return memory_.last_of_warp[warp & (Crew::warps() - 1)]; };
    return fold_tree<Crew::kMostWarps>(of_warp, [](Cut a, Cut b) { return a.looser(b); });
  }

  // The last measurement has all that it takes, if it had one round and marked few tokens.
  __device__ T mass_kept_by(const Cut& cut) const {
    if (!ByMass || part_.reaches(Row::kRound) || !candidates_fit()) {
      return -1;
    }
    CompensatedSum<T> mass{static_cast<T>(above_of_thread_)};
    for_each_marked(0, [&](const Cut& token) {
      mass.add(cut.keeps(token.logit, token.index) ? weigh_(token.logit) : 0);
    });
    return mass.total;
  }

  // Keeps the first of the tokens that have `logit`, until they reach `need`. That is the usual end
  // in 16-bit types, and only one block has anything to find.
  __device__ Cut break_ties(T logit, Amount need) const {
    int rest = -count_before(crew_.rank);
    if constexpr (ByMass) {
      const T wanted = ::ceil(::fmax(need, T(0)) / weigh_(logit));
      rest += wanted > 0 ? static_cast<int>(::fmin(wanted, T(sampling::kMaxTokens))) : 0;
    } else {
      rest += need;
    }
    const int all = count_of(crew_.rank);
    if (rest <= 0 || rest >= all) {
      return rest > 0 ? Cut::at_least(logit) : Cut::above(logit);
    }
    return {logit, all <= ::min(Memory::kOwnCandidates, Crew::threads()) ? nth_candidate(all, rest)
                                                                         : nth_with(logit, rest)};
  }

  // These two count from 1, in the order of the indices.
  __device__ int nth_candidate(int all, int n) const {
    const Cut* const own = memory_.own[turn_];
    if (Crew::thread() < all) {
      const int index = own[Crew::thread()].index;
#pragma unroll 8
      for (int other = 0; other < all; ++other) {
        n -= own[other].index <= index ? 1 : 0;
      }
      if (n == 0) {
        memory_.tie.x = index;
      }
    }
    __syncthreads();
    return memory_.tie.x;
  }

  // Each thread counts in a segment, and the one with the n-th is divided again.
  __device__ int nth_with(T logit, int rest) const {
    int begin = part_.first();
#pragma unroll 1
    for (int length = part_.end() - begin; length > 1;) {
      const int end = ::min(begin + length, part_.end());
      length = (length + Crew::threads() - 1) / Crew::threads() | 1;  // odd, for the banks
      const int first = begin + Crew::thread() * length;
      int count = 0;
#pragma unroll 4
      for (int index = first; index < ::min(first + length, end); ++index) {
        count += part_[index] == logit ? 1 : 0;
      }
      const int through = scan_warp(count);
      if (Crew::lane() == kWarpSize - 1) {
        memory_.ties_of_warp[Crew::warp()] = through;
      }
      __syncthreads();
      rest -= through - count +
              __reduce_add_sync(
                  kAllLanes, Crew::lane() < Crew::warp() ? memory_.ties_of_warp[Crew::lane()] : 0);
      if (rest > 0 && rest <= count) {
        memory_.tie = {first, rest};
      }
      __syncthreads();
      begin = memory_.tie.x;
      rest = memory_.tie.y;
    }
    return begin;
  }

  Crew& crew_;
  const Row& part_;
  const sampling::Rules<T>& rules_;
  const Weigh<T> weigh_;
  const T top_of_thread_;
  Memory& memory_;
  int& turn_;
  // Of the last measurement.
  uint64_t marks_ = 0;  // the thread's last tokens in the range
  Amount above_of_thread_ = 0;
  int count_of_peer_ = 0;  // the tokens in the range of block Crew::lane()
};

}  // namespace aten_ops::native::cuda
