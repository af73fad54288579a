#pragma once

#include <array>
#include <cstdint>

#include "native/cuda/Geometry.h"
#include "native/cuda/device/AsyncCopy.cuh"
#include "native/cuda/device/Pack.cuh"

// Moving a span of any alignment from global to shared memory with wide loads.
namespace aten_ops::native::cuda {

// It starts on a cache line, whatever static memory comes before it. Copies into lines that are
// offset from their source's make a whole kernel up to a tenth slower.
template <typename T>
__device__ T* dynamic_shared_memory() {
  extern __shared__ __align__(128) uint4 memory[];
  return reinterpret_cast<T*>(memory);
}

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

// How many elements `address` lies past the last multiple of `Width` elements.
template <int Width, typename T>
__device__ int misalignment(const T* address) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(address) / sizeof(T) % Width);
}

// A run of elements, cut into a head, whole packs and a tail. Head and tail are its edges.
template <int Width>
struct Span {
  int head;
  int packs;
  int edges;

  // The packs start at the first multiple of `boundary` elements (a power of two, and at least a
  // pack) in the operand whose first element lies `phase` past one. If another operand is aligned
  // differently, each edge is at least a pack, as Staging reads that far.
  __device__ Span(int length, int phase, int boundary, bool any_shifted) {
    const int margin = any_shifted ? Width : 0;
    head = ::min(((-phase - margin) & (boundary - 1)) + margin, length);
    packs = static_cast<int>(static_cast<unsigned>(::max(length - head - margin, 0)) / Width);
    edges = length - packs * Width;
  }

  __device__ int edge_position(int edge) const { return edge < head ? edge : edge + packs * Width; }
};

// The pack that starts `shift` elements into `low`, and ends in `high`.
template <typename T, int Width>
__device__ Pack<T, Width> straddle(const Pack<T, Width>& low, const Pack<T, Width>& high,
                                   int shift) {
  constexpr int kWords = sizeof(Pack<T, Width>) / 4;
  const unsigned bytes = shift * sizeof(T);
  auto words = reinterpret_bits<std::array<uint32_t, 2 * kWords>>(std::array{low, high});
  // A barrel shifter: registers cannot be indexed at run time.
#pragma unroll
  for (int distance = kWords / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int i = 0; i < kWords + distance; ++i) {
      words[i] = (bytes & (4 * distance)) != 0 ? words[i + distance] : words[i];
    }
  }
  std::array<uint32_t, kWords> result;
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    result[i] = sizeof(T) == 2 ? __funnelshift_r(words[i], words[i + 1], 8 * bytes) : words[i];
  }
  return reinterpret_bits<Pack<T, Width>>(result);
}

// The same elements, each in the place that it has in its own pack. That is cheaper.
template <typename T, int Width>
__device__ Pack<T, Width> straddle_rotated(Pack<T, Width> low, const Pack<T, Width>& high,
                                           int shift) {
#pragma unroll
  for (int i = 0; i < Pack<T, Width>::kWords; ++i) {
    if constexpr (sizeof(T) == 2) {
      const uint32_t from_high = __funnelshift_lc(~0U, 0, 16 * ::max(shift - 2 * i, 0));
      low.words[i] = (high.words[i] & from_high) | (low.words[i] & ~from_high);
    } else {
      low.words[i] = i < shift ? high.words[i] : low.words[i];
    }
  }
  return low;
}

// Makes the writes of a team visible to its members. It is a whole block, or an aligned part of a
// warp.
__device__ inline void sync_team(int lanes) {
  if (lanes > kWarpSize) {
    __syncthreads();
  } else {
    __syncwarp(0xffffffffU >> (kWarpSize - lanes) << (threadIdx.x % kWarpSize & -lanes));
  }
}

// Such a team's copy of `packs` packs to `slots`. Thread `lane` of `lanes` gets packs lane,
// lane + lanes, ... All of them call start, then realign, then wait_for_copies.
template <typename T, int Width>
struct Staging {
  Pack<T, Width>* slots;
  const T* source;
  int packs;
  int lane;
  int lanes;

  // A misaligned source is copied as the aligned packs that cover it, which are one more.
  __device__ void start() const {
    const auto* aligned = reinterpret_cast<const Pack<T, Width>*>(source - shift());
    const int count = packs + (shift() != 0 ? 1 : 0);
#pragma unroll 2
    for (int i = lane; i < count; i += lanes) {
      copy_async(shared_address(slots + i), aligned + i);
    }
  }

  // Shifts such packs into place. Shifting them on their way from global memory would be simpler,
  // but keeps so few loads in flight that long rows take 1.4 times as long.
  __device__ void realign() const {
    if (shift() == 0) {
      return;
    }
    wait_for_copies();
    sync_team(lanes);
#pragma unroll 1
    for (int i = lane; i - lane < packs; i += lanes) {
      const Pack<T, Width> pack =
          i < packs ? straddle(slots[i], slots[i + 1], shift()) : Pack<T, Width>{};
      sync_team(lanes);
      if (i < packs) {
        slots[i] = pack;
      }
    }
  }

 private:
  __device__ int shift() const { return packs > 0 ? misalignment<Width>(source) : 0; }
};

}  // namespace aten_ops::native::cuda
