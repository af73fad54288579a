#pragma once

#include <c10/core/ScalarType.h>

#include <array>

#include "native/core/Limits.h"
#include "native/core/Noise.h"

// What the sampling kernels are asked for.
namespace aten_ops::native::sampling {

// A row's indices, and those just past it, fit an int.
inline constexpr int64_t kMaxTokens = int64_t{1} << 30;

// A number, or a tensor that has one for each row or for all.
struct Column {
  double number = 0;
  const void* data = nullptr;
  c10::ScalarType dtype = c10::kDouble;
  int64_t stride = 0;

  C10_HOST_DEVICE double operator[](int64_t row) const {
    if (data == nullptr) {
      return number;
    }
    const auto as = [&](auto type) {
      return static_cast<double>(static_cast<const decltype(type)*>(data)[row * stride]);
    };
    return dtype == c10::kFloat    ? as(float{})
           : dtype == c10::kDouble ? as(double{})
           : dtype == c10::kLong   ? as(int64_t{})
                                   : as(int32_t{});
  }
};

enum Setting : uint8_t { kTemperature, kTopK, kTopP, kMinP, kSettings };

constexpr bool is_valid(Setting setting, double value) {
  return value >= 0 && value <= (setting == kTopP || setting == kMinP ? 1 : kLargest<double>);
}

enum class Job : uint8_t {
  Draw,      // a token and its log-probability
  Filter,    // the scaled logits that are kept
  Mask,      // the same, but not scaled
  Gradient,  // of the log-probability of a given token
};

struct Call {
  Job job;
  std::array<Column, kSettings> settings;
  // The contiguous result: log-probabilities for a draw, and else a value for each logit.
  const char* result = nullptr;
  int64_t result_bytes_per_row = 0;
  int64_t* indices = nullptr;  // written by a draw, and read by a gradient
  Column grad;
  const int64_t* seeds = nullptr;

  C10_HOST_DEVICE int64_t row_of(const char* result_of_row) const {
    return (result_of_row - result) / result_bytes_per_row;
  }

  // Seeds that are close, or a multiple of the stream's step apart, give unrelated numbers.
  C10_HOST_DEVICE uint64_t seed_of(int64_t row, uint64_t of_generator) const {
    return seeds != nullptr ? random_bits(seeds[row], 1) : random_bits(of_generator, row);
  }
};

}  // namespace aten_ops::native::sampling
