#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <array>
#include <cstdint>
#include <type_traits>

#include "native/cuda/device/Math.cuh"

namespace aten_ops::native::cuda {

template <typename T>
inline constexpr bool kIsNarrowFloat =
    std::is_same_v<T, c10::Half> || std::is_same_v<T, c10::BFloat16>;

template <typename T>
using Opmath = std::conditional_t<kIsNarrowFloat<T>, float, T>;

template <typename To, typename From>
__device__ To reinterpret_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// Two 16-bit values in one register. The paired conversion runs on the main pipes, while the
// single one shares the slow pipe of ex2.
template <typename T>
struct Pair {
  static constexpr bool kIsHalf = std::is_same_v<T, c10::Half>;
  using Native = std::conditional_t<kIsHalf, __half2, __nv_bfloat162>;
  using Raw = std::conditional_t<kIsHalf, __half2_raw, __nv_bfloat162_raw>;

  static __device__ uint32_t narrow(float low, float high) {
    if constexpr (kIsHalf) {
      return reinterpret_bits<uint32_t, Raw>(__floats2half2_rn(low, high));
    } else {
      return reinterpret_bits<uint32_t, Raw>(__floats2bfloat162_rn(low, high));
    }
  }

  static __device__ float widen(uint32_t bits, int half) {
    if constexpr (kIsHalf) {
      return __half2float(__ushort_as_half(half == 0 ? bits : bits >> 16U));
    } else {
      return __uint_as_float(half == 0 ? bits << 16U : bits & 0xffff0000U);
    }
  }

  static __device__ uint32_t max(uint32_t a, uint32_t b) {
    return reinterpret_bits<uint32_t, Raw>(
        __hmax2(Native(reinterpret_bits<Raw>(a)), Native(reinterpret_bits<Raw>(b))));
  }
};

// Folds term(0) ... term(Count - 1) as a balanced tree: short dependency chains and small errors.
template <int Count, int First = 0, typename Term, typename Combine>
__device__ auto fold_tree(const Term& term, const Combine& combine) {
  if constexpr (Count == 1) {
    return term(First);
  } else {
    return combine(fold_tree<Count / 2, First>(term, combine),
                   fold_tree<Count - Count / 2, First + Count / 2>(term, combine));
  }
}

// `Width` adjacent elements, moved by one load or store, and read and written as opmath values.
template <typename T, int Width>
struct alignas(sizeof(T) * Width) Pack {
  static constexpr bool kIs16Bit = kIsNarrowFloat<T>;
  static constexpr int kWords = kIs16Bit ? (Width + 1) / 2 : Width;
  using Word = std::conditional_t<kIs16Bit, std::conditional_t<Width == 1, uint16_t, uint32_t>, T>;

  std::array<Word, kWords> words;

  static __device__ Pack load(const T* address) { return *reinterpret_cast<const Pack*>(address); }

  // From global memory that is read just once: L2 evicts it first.
  static __device__ Pack stream(const T* address) {
    using Chunk = std::conditional_t<sizeof(Pack) < sizeof(uint4), uint2, uint4>;
    std::array<Chunk, sizeof(Pack) / sizeof(Chunk)> chunks;
#pragma unroll
    for (size_t i = 0; i < chunks.size(); ++i) {
      chunks[i] = __ldcs(reinterpret_cast<const Chunk*>(address) + i);
    }
    return reinterpret_bits<Pack>(chunks);
  }

  __device__ void store(T* address) const { *reinterpret_cast<Pack*>(address) = *this; }

  // The pack of value(0) ... value(Width - 1), each rounded once.
  template <typename Value>
  static __device__ Pack generate(const Value& value) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      if constexpr (kIs16Bit) {
        pack.words[i] =
            static_cast<Word>(Pair<T>::narrow(value(2 * i), Width == 1 ? 0.0F : value(2 * i + 1)));
      } else {
        pack.words[i] = static_cast<Word>(value(i));
      }
    }
    return pack;
  }

  __device__ Opmath<T> operator[](int i) const {
    if constexpr (kIs16Bit) {
      return Pair<T>::widen(words[i / 2], i % 2);
    } else {
      return words[i];
    }
  }

  // Ignores NaN.
  __device__ Opmath<T> max() const {
    if constexpr (kIs16Bit && Width > 1) {
      const uint32_t both =
          fold_tree<kWords>([&](int i) { return words[i]; },
                            [](uint32_t a, uint32_t b) { return Pair<T>::max(a, b); });
      return Max{}(Pair<T>::widen(both, 0), Pair<T>::widen(both, 1));
    } else {
      return fold_tree<Width>([&](int i) { return (*this)[i]; }, Max{});
    }
  }
};

template <typename T>
__device__ Opmath<T> load_widened(const T* address) {
  return Pack<T, 1>::load(address)[0];
}

template <typename T>
__device__ void store_narrowed(T* address, Opmath<T> value) {
  Pack<T, 1>::generate([&](int /*i*/) { return value; }).store(address);
}

}  // namespace aten_ops::native::cuda
