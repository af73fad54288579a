#pragma once

#include "native/cuda/device/Pack.cuh"
#include "native/sampling/cuda/Crew.cuh"

namespace aten_ops::native::cuda {

template <typename T>
struct Range {
  T low;
  T high;
};

// Rounds a number in [0, 2^23]. All others give more than 2^23. A conversion would share the slow
// pipe of the exponentials.
__device__ inline uint32_t rounded_product(float a, float b) {
  return __float_as_uint(::fma(a, b, 0x1p23F)) - __float_as_uint(0x1p23F);
}

__device__ inline uint32_t rounded_product(double a, double b) {
  return rounded_product(static_cast<float>(a * b), 1.0F);
}

// Even bins over a range of logits, from the top down. Bin 0 is centred on the range's high end.
template <typename T>
class Bins {
 public:
  static constexpr int kCount = kWarpSize * kWarpSize;

  // Halves cannot overflow.
  __device__ explicit Bins(Range<T> range)
      : half_high_(range.high / 2),
        half_width_((half_high_ - range.low / 2) * (T(1) / (kCount - 1))),
        per_half_(::fmin(fast_reciprocal(half_width_), kLargest<T>)) {}

  // It is kCount or more for a logit that lies outside.
  __device__ uint32_t of(T logit) const {
    return rounded_product(::fma(logit, T(-0.5), half_high_), per_half_);
  }

  // A little more than the bin, for logits on its edges.
  __device__ Range<T> around(int bin) const {
    const auto edge = [&](T bins_down) { return 2 * ::fma(-bins_down, half_width_, half_high_); };
    return {edge(bin + T(0.5625)), edge(bin - T(0.5625))};
  }

 private:
  T half_high_;
  T half_width_;
  T per_half_;
};

// Integers for each bin, in the shared memory of each block of a crew. All threads call each
// function, and the crew has synced since the last use.
class Histogram {
 public:
  __device__ void clear() {
#pragma unroll 1
    for (int i = Crew::thread(); i < kBins / 4; i += Crew::threads()) {
      reinterpret_cast<uint4*>(fine_)[i] = {};
    }
    __syncthreads();
  }

  // A branch around each atomic takes several times as long as adding to a spare bin.
  __device__ void add(uint32_t bin, uint32_t units) {
    atomicAdd(&fine_[::min(bin, static_cast<uint32_t>(kBins + Crew::lane()))], units);
  }

  // After the last add. The crew then syncs.
  __device__ void add_up_groups() {
    constexpr int kLanes = kWarpSize / 4;
    __syncthreads();
#pragma unroll 1
    for (int i = Crew::thread(); i < kBins / 4; i += Crew::threads()) {
      const uint4 four = reinterpret_cast<const uint4*>(fine_)[i];
      uint32_t sum = four.x + four.y + four.z + four.w;
#pragma unroll
      for (int distance = 1; distance < kLanes; distance *= 2) {
        sum += __shfl_xor_sync(kAllLanes, sum, distance);
      }
      if (i % kLanes == 0) {
        coarse_[i / kLanes] = sum;
      }
    }
  }

  // For the leader: the sum over all blocks of the lane's group of bins.
  __device__ uint32_t of_group(const Crew& crew) const { return of_all(crew, coarse_); }

  // For the leader: the first bin at which the sums over all blocks reach `units`, or -1.
  __device__ int find(const Crew& crew, uint32_t of_group, uint32_t units) const {
    const int first = descend(of_group, units) * kWarpSize;
    return first < 0 ? -1 : first + descend(of_all(crew, fine_ + first), units);
  }

 private:
  static constexpr int kBins = Bins<float>::kCount;

  static __device__ uint32_t of_all(const Crew& crew, const uint32_t* bins) {
    const auto of_eight = [&](int first) {
      const auto of_block = [&](int i) { return crew.in_or(first + i, bins[Crew::lane()], 0U); };
      return fold_tree<kPortableClusterBlocks>(of_block, std::plus<uint32_t>());
    };
    const uint32_t sum = of_eight(0);
    return crew.blocks > kPortableClusterBlocks ? sum + of_eight(kPortableClusterBlocks) : sum;
  }

  // The first lane at which the sums reach `units`, or -1. It takes those before from `units`.
  static __device__ int descend(uint32_t own, uint32_t& units) {
    const uint32_t through = scan_warp(own);
    const int first = __ffs(static_cast<int>(__ballot_sync(kAllLanes, through >= units))) - 1;
    units -= __shfl_sync(kAllLanes, through - own, ::max(first, 0));
    return first;
  }

  alignas(uint4) uint32_t fine_[kBins + kWarpSize];  // with a spare one for each lane
  uint32_t coarse_[kWarpSize];
};

}  // namespace aten_ops::native::cuda
