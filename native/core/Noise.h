#pragma once

#include <c10/macros/Macros.h>

#include <bit>
#include <cstdint>

// Random numbers that are a function of a seed and an index, so that any thread can compute any.
namespace aten_ops::native {

// Number `index` of SplitMix64's stream.
C10_HOST_DEVICE inline uint64_t random_bits(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + index * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// In (0, 1).
C10_HOST_DEVICE inline double random_uniform(uint64_t seed, uint64_t index) {
  const uint64_t fraction = random_bits(seed, index) >> 12;
  return std::bit_cast<double>(fraction | std::bit_cast<uint64_t>(1.0)) - (1 - 0x1p-53);
}

}  // namespace aten_ops::native
