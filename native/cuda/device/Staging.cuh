#pragma once

#include <cuda_pipeline_primitives.h>

#include <array>
#include <cstdint>

#include "native/cuda/device/Pack.cuh"

// Moving a span of any alignment from global to shared memory with wide loads.
namespace aten_ops::native::cuda {

template <typename T>
__device__ T* dynamic_shared_memory() {
  extern __shared__ uint4 memory[];
  return reinterpret_cast<T*>(memory);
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
  // differently, each edge is at least a pack, as load_shifted reads that far.
  __device__ Span(int length, int phase, int boundary, bool any_shifted) {
    const int margin = any_shifted ? Width : 0;
    head = ::min(((-phase - margin) & (boundary - 1)) + margin, length);
    packs = static_cast<int>(static_cast<unsigned>(::max(length - head - margin, 0)) / Width);
    edges = length - packs * Width;
  }

  __device__ int edge_position(int edge) const { return edge < head ? edge : edge + packs * Width; }
};

// The pack at a misaligned address, cut from the two aligned packs that it straddles.
template <int Width, typename T>
__device__ Pack<T, Width> load_shifted(const T* address) {
  constexpr int kWords = sizeof(Pack<T, Width>) / 4;
  using Vector = std::conditional_t<kWords == 4, uint4, uint2>;
  const auto offset = static_cast<unsigned>(reinterpret_cast<uintptr_t>(address) % sizeof(Vector));
  const auto* aligned =
      reinterpret_cast<const Vector*>(reinterpret_cast<const char*>(address) - offset);
  auto words = reinterpret_bits<std::array<uint32_t, 2 * kWords>>(
      std::array<Vector, 2>{__ldg(aligned), __ldg(aligned + 1)});
  // A barrel shifter: registers cannot be indexed at run time.
#pragma unroll
  for (int distance = kWords / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int i = 0; i < kWords + distance; ++i) {
      words[i] = (offset & (4 * distance)) != 0 ? words[i + distance] : words[i];
    }
  }
  std::array<uint32_t, kWords> result;
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    result[i] = sizeof(T) == 2 ? __funnelshift_r(words[i], words[i + 1], 8 * offset) : words[i];
  }
  return reinterpret_bits<Pack<T, Width>>(result);
}

// Starts copying packs first, first + step, ... (below `packs`) of `source` to slots[0],
// slots[slot_step], ... The calling thread sees them after wait_for_staging.
template <typename T, int Width>
__device__ void stage_packs(Pack<T, Width>* slots, int slot_step, const T* source, int first,
                            int step, int packs) {
  if (misalignment<Width>(source) == 0) {
#pragma unroll 2
    for (int i = first; i < packs; i += step, slots += slot_step) {
      __pipeline_memcpy_async(slots, source + i * Width, sizeof(*slots));
    }
  } else {
#pragma unroll 4
    for (int i = first; i < packs; i += step, slots += slot_step) {
      *slots = load_shifted<Width>(source + i * Width);
    }
  }
}

__device__ inline void wait_for_staging() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

}  // namespace aten_ops::native::cuda
