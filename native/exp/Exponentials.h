#pragma once

#include "dispatch/Types.h"
#include "native/core/Batch.h"
#include "native/core/Matrix.h"
#include "native/exp/Number.h"
#include "native/exp/Scaling.h"

namespace aten_ops::native {

enum ExpOperand : uint8_t { kExpResult, kExpArgument, kExpDirection };

// A batch of square matrices. With a direction, the result is the exponential's derivative along
// it. Each matrix of the result is contiguous.
struct Exponentials : Batch {
  int64_t side = 0;
  PerOperand<MatrixStrides> strides{};

  bool has_direction() const { return data[kExpDirection] != nullptr; }
};

// A contiguous batch of large matrices in the compute type, between two squarings.
struct LargeSquarings {
  c10::Device device;
  c10::ScalarType dtype;
  int64_t count;
  int64_t side;
  int step;  // the squarings so far
  const ExpScaling* scalings;
  void* x;
  void* excesses;         // of each line, or null if no matrix has upkeep
  const void* arguments;  // null if no matrix has anything to restore
};

// Up to this side, a matrix and its derivative fit a GPU's block.
constexpr int64_t max_small_side(c10::ScalarType dtype) {
  return dtype == c10::kFloat || dtype == c10::kHalf || dtype == c10::kBFloat16 ? 64 : 32;
}

// Calls body.operator()<T, IsComplex, IsDual>() with the kind of Number that the work computes in.
template <typename Body>
void dispatch_number(const Exponentials& work, const Body& body) {
  const c10::ScalarType dtype = work.dtypes[kExpResult];
  dispatch_opmath(at::toOpMathType(c10::toRealValueType(dtype)), [&]<typename T>() {
    const int kind = (c10::isComplexType(dtype) ? 2 : 0) + (work.has_direction() ? 1 : 0);
    dispatch_width<0, 1, 2, 3>(
        kind, [&]<int Kind>() { body.template operator()<T, Kind / 2 == 1, Kind % 2 == 1>(); });
  });
}

// Calls body.operator()<real_t>() with the type of the reals that make up a tensor of `dtype`.
template <typename T, bool IsComplex, typename Body>
C10_HOST_DEVICE void with_stored_type([[maybe_unused]] c10::ScalarType dtype, const Body& body) {
  if constexpr (std::is_same_v<T, float> && !IsComplex) {
    if (dtype == c10::kHalf) {
      body.template operator()<c10::Half>();
      return;
    }
    if (dtype == c10::kBFloat16) {
      body.template operator()<c10::BFloat16>();
      return;
    }
  }
  body.template operator()<T>();
}

}  // namespace aten_ops::native
