#pragma once

#include "native/cuda/Geometry.h"
#include "native/cuda/device/Math.cuh"

// A team is the threads of a block that share a row. All threads of the block call reduce()
// together, and each member gets the same bits. CUB and cooperative groups need a team's size at
// compile time, which would multiply the number of kernels.
namespace aten_ops::native::cuda {

// Combines the lanes whose indices differ only in the bits from `low` up to, but without, `high`.
template <typename T, typename Combine>
__device__ T reduce_lanes(T value, const Combine& combine, int low, int high) {
#pragma unroll 1
  for (int distance = low; distance < high; distance *= 2) {
    const auto shuffle = [=](auto own) { return __shfl_xor_sync(0xffffffffU, own, distance); };
    value = combine(value, componentwise(shuffle, value));
  }
  return value;
}

// Adjacent threads within a warp; the size is a power of two.
struct WarpTeam {
  int size;

  template <typename T, typename Combine>
  __device__ T reduce(T value, const Combine& combine) const {
    return reduce_lanes(value, combine, 1, size);
  }

  __device__ bool any(bool flag) const {
    return size == 1 ? flag : __any_sync(0xffffffffU, flag) != 0;
  }

  // With a reduce() after it, orders the members' accesses to memory. Shuffles alone do not.
  __device__ void fence() const {
    if (size > 1) {
      __syncwarp();
    }
  }
};

// Threads `stride` apart, `size` of them; both are powers of two. A team that leaves its warp
// spans the whole block. `MaxStride` sizes the shared memory through which the warps meet.
template <int MaxStride>
class BlockTeam {
 public:
  __device__ BlockTeam(int size, int stride) : size_(size), stride_(MaxStride == 1 ? 1 : stride) {}

  template <typename T, typename Combine>
  __device__ T reduce(T value, const Combine& combine) {
    const int span = size_ * stride_;
    value = reduce_lanes(value, combine, stride_, ::min(span, kWarpSize));
    if (span <= kWarpSize || size_ == 1) {
      return value;
    }
    if constexpr (MaxStride == 1) {
      return reduce_warps(value, combine);
    } else {
      // Slots for several sums at once would not fit.
      return componentwise([&](auto each) { return reduce_warps(each, combine); }, value);
    }
  }

  __device__ bool any(bool flag) const {
    return size_ == 1 || size_ * stride_ <= kWarpSize ? WarpTeam{size_}.any(flag)
                                                      : __syncthreads_or(flag) != 0;
  }

  __device__ void fence() const { __syncwarp(); }

 private:
  template <typename T, typename Combine>
  __device__ T reduce_warps(T value, const Combine& combine) {
    const int span = size_ * stride_;
    const int lane = static_cast<int>(threadIdx.x) & (stride_ - 1);
    const int group_size = ::max(stride_, kWarpSize);
    const int shift = __ffs(group_size) - 1;
    T* slots = next_slots<T>();
    if ((static_cast<int>(threadIdx.x) & (group_size - 1)) == lane) {
      slots[(threadIdx.x >> shift) * stride_ + lane] = value;
    }
    __syncthreads();
    // The lanes of a warp that are in one team share out the groups, and then meet again.
    const int groups = span >> shift;
    const int helpers = ::min(groups, group_size / stride_);
    int group = (static_cast<int>(threadIdx.x) / stride_) & (helpers - 1);
    value = slots[group * stride_ + lane];
    for (group += helpers; group < groups; group += helpers) {
      value = combine(value, slots[group * stride_ + lane]);
    }
    return reduce_lanes(value, combine, stride_, stride_ * helpers);
  }

  // Two buffers in turn let one barrier serve each reduction. All types share them.
  template <typename T>
  __device__ T* next_slots() {
    turn_ ^= 1;
    if constexpr (MaxStride == 1 && !std::is_arithmetic_v<T>) {
      static_assert(std::tuple_size_v<T> <= kMostSums);
      return reinterpret_cast<T*>(buffer<typename T::value_type>());
    } else {
      return buffer<T>();
    }
  }

  template <typename T>
  __device__ T* buffer() const {
    constexpr int kSlots = kMaxThreads / kWarpSize * (MaxStride == 1 ? kMostSums : kWarpSize);
    __shared__ T slots[2][kSlots];
    return slots[turn_];
  }

  static constexpr int kMostSums = 4;

  int size_;
  int stride_;
  int turn_ = 0;
};

// Stores the sum of `value` over a block of whole warps. A kernel calls this at most once.
template <typename T>
__device__ void store_block_sum(T value, T* target) {
  __shared__ T sums[kMaxThreads / kWarpSize];
  value = reduce_lanes(value, Plus{}, 1, kWarpSize);
  if (threadIdx.x % kWarpSize == 0) {
    sums[threadIdx.x / kWarpSize] = value;
  }
  __syncthreads();
  if (threadIdx.x < kWarpSize) {
    const bool has_warp = threadIdx.x * kWarpSize < blockDim.x;
    value = reduce_lanes(has_warp ? sums[threadIdx.x] : T(0), Plus{}, 1, kWarpSize);
    if (threadIdx.x == 0) {
      *target = value;
    }
  }
}

using RowTeam = BlockTeam<1>;
using ColumnTeam = BlockTeam<kMaxThreads>;

}  // namespace aten_ops::native::cuda
