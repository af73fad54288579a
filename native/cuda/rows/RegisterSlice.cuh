#pragma once

#include "native/cuda/rows/Chunk.cuh"

namespace aten_ops::native::cuda {

// Whether a slice keeps costly terms. Only float64 has the room, and an exponential that repays it.
template <typename Op>
inline constexpr bool kKeepsTerms = std::is_same_v<typename Op::opmath_t, double>;

// A slice of up to `Capacity` evenly spaced chunks, held in registers.
template <typename Op, int Width, int Capacity>
class RegisterSlice {
  using opmath_t = typename Op::opmath_t;

 public:
  int64_t origin = 0;
  bool is_whole = true;

  // Takes the `count` chunks at indices first, first + spacing, ... past `part`.
  __device__ void load(const Cursor<Op>& part, const PerOperand<int64_t>& steps, int first,
                       int spacing, int count) {
    first_ = first;
    spacing_ = spacing;
    count_ = count;
    Cursor<Op> cursor = part.advanced(first, steps);
    output_ = cursor.output;
    output_spacing_ = spacing * steps[0];
    for_each([&](int k, bool is_held) {
      chunks_[k] = is_held ? Chunk<Op, Width>::load(cursor) : Chunk<Op, Width>{};
      cursor = cursor.advanced(spacing, steps);
    });
  }

  __device__ opmath_t max() const {
    opmath_t result = -kLargest<opmath_t>;
    for_each(
        [&](int k, bool is_held) { result = is_held ? Max{}(result, chunks_[k].max()) : result; });
    return result;
  }

  template <typename Term>
  __device__ auto sum(const Term& term) const {
    // For the longest slices, two sums halve the number of roundings in a row.
    constexpr int kSums = Capacity > kRunLength<Op> ? 2 : 1;
    std::array<decltype(chunks_[0].sum(0, term)), kSums> sums{};
    for_each([&](int k, bool is_held) {
      const auto next = UnfusedPlus{}(sums[k % kSums], chunks_[k].sum(first_ + k * spacing_, term));
      sums[k % kSums] =
          componentwise([=](auto a, auto b) { return is_held ? a : b; }, next, sums[k % kSums]);
    });
    return fold_tree<kSums>([&](int i) { return sums[i]; }, UnfusedPlus{});
  }

  template <typename Term>
  __device__ auto sum_and_test(const Term& term, opmath_t least, bool& exceeds) const {
    exceeds = max() > least;
    return sum(term);
  }

  // In place of the elements.
  template <typename Term>
    requires kKeepsTerms<Op>
  __device__ opmath_t sum_and_keep(const Term& term) {
    for_each([&](int k, bool /*is_held*/) {
      chunks_[k].packs[0] = chunks_[k].map(first_ + k * spacing_, term);
    });
    has_kept_ = true;
    return sum([](int /*j*/, opmath_t kept) { return kept; });
  }

  __device__ bool has_kept() const
    requires kKeepsTerms<Op>
  {
    return has_kept_;
  }

  __device__ void scale_kept(opmath_t factor) const {
    map([=](int /*j*/, opmath_t kept) { return kept * factor; });
  }

  template <typename Value>
  __device__ void map(const Value& value) const {
    auto* output = output_;
    for_each([&](int k, bool is_held) {
      const auto pack = chunks_[k].map(first_ + k * spacing_, value);
      if (is_held) {
        pack.store(output);
      }
      output += output_spacing_;
    });
  }

 private:
  // A branch after each element would keep their instructions from overlapping, and none at all
  // would make a short slice cost as much as a full one. So elements go in groups.
  template <typename Body>
  __device__ void for_each(const Body& body) const {
    constexpr int kGroup = Width > 1 ? 1 : 4;
#pragma unroll
    for (int group = 0; group < Capacity; group += kGroup) {
      if (group >= count_) {
        break;
      }
#pragma unroll
      for (int k = group; k < group + kGroup; ++k) {
        if (k < Capacity) {
          body(k, k == group || k < count_);
        }
      }
    }
  }

  std::array<Chunk<Op, Width>, Capacity> chunks_;
  typename Op::output_t* output_;
  int64_t output_spacing_;
  int first_;
  int spacing_;
  int count_;
  bool has_kept_ = false;
};

// How many of first, first + spacing, ... are below `end`. `spacing` is a power of two.
__device__ inline int count_below(int end, int first, int spacing) {
  return (::max(end - first, 0) + spacing - 1) >> (__ffs(spacing) - 1);
}

// A thread's share of a short row: `count` chunks at indices first, first + spacing, ...
struct ShortShare {
  int first;
  int spacing;
  int count;

  // Lanes interleave packs. Single elements go in runs, whose addresses need no arithmetic, and
  // whose odd length spreads the lanes over the banks.
  template <int Width>
  static __device__ ShortShare of(int length, int lane, int lanes) {
    if constexpr (Width > 1) {
      return {lane * Width, lanes * Width, count_below(length, lane * Width, lanes * Width)};
    } else {
      const int run = count_below(length, 0, lanes) | 1;
      return {lane * run, 1, ::min(length - lane * run, run)};
    }
  }
};

}  // namespace aten_ops::native::cuda
