#pragma once

#include "native/core/IntMath.h"
#include "native/core/Team.h"
#include "native/cuda/Launch.cuh"
#include "native/cuda/device/Staging.cuh"
#include "native/cuda/device/Team.cuh"

namespace aten_ops::native::cuda {

inline constexpr int kMaxLineThreads = 256;

// The threads that share a line of a stage (see core/Team.h): a power of two of them, within a warp
// or else the whole block. No team waits for another, so each may branch and return as it likes.
class LineTeam {
 public:
  static constexpr bool kIsSerial = false;

  // Small teams share blocks of `packed_threads`.
  static LaunchShape shape(int64_t lines, int size, int packed_threads) {
    const int threads = size <= kWarpSize ? packed_threads : size;
    return {
        .blocks = ceil_div(lines, threads / size), .threads = threads, .overlaps_previous = true};
  }

  __device__ explicit LineTeam(int size)
      : size_(size), rank_(static_cast<int>(threadIdx.x) & (size - 1)), block_(size, 1) {
    const unsigned first_lane = (threadIdx.x - rank_) % kWarpSize;
    lanes_ = size < kWarpSize ? ((1U << size) - 1) << first_lane : ~0U;
  }

  __device__ int64_t line() const {
    return (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) >> (__ffs(size_) - 1);
  }

  __device__ int rank() const { return rank_; }
  __device__ bool is_leader() const { return rank_ == 0; }

  __device__ void sync() const {
    if (size_ > kWarpSize) {
      __syncthreads();
    } else {
      __syncwarp(lanes_);
    }
  }

  __device__ bool any(bool flag) const {
    return (size_ > kWarpSize ? __syncthreads_or(flag) : __any_sync(lanes_, flag)) != 0;
  }

  template <typename T, typename Combine>
  __device__ T reduce(T value, const Combine& combine) {
    if (size_ > kWarpSize) {
      return block_.reduce(value, combine);
    }
    for (int distance = 1; distance < size_; distance *= 2) {
      value = combine(value, __shfl_xor_sync(lanes_, value, distance));
    }
    return value;
  }

  template <typename Body>
  __device__ void for_each(int64_t count, const Body& body) const {
#pragma unroll 1
    for (int64_t i = rank_; i < count; i += size_) {
      body(i);
    }
  }

  __device__ void prefetch(const double* first, int64_t count) const {
    constexpr int kPerSector = 4;
    for_each(ceil_div(count, kPerSector),
             [&](int64_t i) { prefetch_to_l2(first + i * kPerSector); });
  }

  template <typename T = double, typename Term>
  __device__ T max(int64_t count, const Term& term) {
    T top = -kInfinity<T>;
    for_each(count, [&](int64_t i) { top = Max{}(top, term(i)); });
    return largest(top);
  }

  // The lowest label(i) of those with the largest key(i), which is above -inf. Labels fit an int.
  template <typename Key, typename Label>
  __device__ int argmax(int64_t count, const Key& key, const Label& label) {
    double top = -kInfinity<double>;
    int lowest = INT_MAX;
    for_each(count, [&](int64_t i) {
      const double each = key(i);
      const auto own = static_cast<int>(label(i));
      lowest = each > top ? own : each == top ? ::min(own, lowest) : lowest;
      top = each > top ? each : top;
    });
    lowest = top == largest(top) ? lowest : INT_MAX;
    return size_ == kWarpSize ? __reduce_min_sync(lanes_, lowest)
                              : reduce(lowest, [](int a, int b) { return ::min(a, b); });
  }

  template <typename Term>
  __device__ auto sum(int64_t count, const Term& term) {
    using Sum = decltype(term(0));
    Sum own{};
    for_each(count, [&](int64_t i) { own = own + term(i); });
    if constexpr (std::is_arithmetic_v<Sum>) {
      return reduce(own, Plus{});
    } else {
      return Sum::generate([&](int part) { return reduce(own.parts[part], Plus{}); });
    }
  }

 private:
  // Of numbers that are not NaN. A warp takes two instructions for a double, and no shuffles.
  template <typename T>
  __device__ T largest(T value) {
    if constexpr (std::is_same_v<T, double>) {
      if (size_ == kWarpSize) {
        const auto ordered = [](int64_t bits) { return bits ^ (bits >> 63 & INT64_MAX); };
        const int64_t key = ordered(__double_as_longlong(value));
        const int high = __reduce_max_sync(lanes_, static_cast<int>(key >> 32));
        const unsigned low =
            __reduce_max_sync(lanes_, key >> 32 == high ? static_cast<unsigned>(key) : 0U);
        return __longlong_as_double(ordered(int64_t{high} << 32 | low));
      }
    }
    return reduce(value, Max{});
  }

  int size_;
  int rank_;
  unsigned lanes_;
  RowTeam block_;
};

}  // namespace aten_ops::native::cuda
