#pragma once

#include "native/cuda/rows/Chunk.cuh"

namespace aten_ops::native::cuda {

// A slice of up to `Capacity` evenly spaced chunks, held in registers.
template <typename Op, int Width, int Capacity>
class RegisterSlice {
  using opmath_t = typename Op::opmath_t;

 public:
  int64_t origin = 0;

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
  __device__ opmath_t sum(const Term& term) const {
    // Two sums halve the number of roundings in a row.
    std::array<opmath_t, 2> sums{};
    for_each([&](int k, bool is_held) {
      const opmath_t value = chunks_[k].sum(first_ + k * spacing_, term);
      sums[k % 2] = is_held ? sums[k % 2] + value : sums[k % 2];
    });
    return sums[0] + sums[1];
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
};

// How many of first, first + spacing, ... are below `end`. `spacing` is a power of two.
__device__ inline int count_below(int end, int first, int spacing) {
  return (::max(end - first, 0) + spacing - 1) >> (__ffs(spacing) - 1);
}

}  // namespace aten_ops::native::cuda
