#pragma once

#include "native/cuda/Workspace.h"
#include "native/products/cuda/Blocks.cuh"
#include "native/products/cuda/DeviceProducts.cuh"

namespace aten_ops::native::cuda {

// Of a line's scores. The least leaves out -inf, and both leave out NaN.
template <typename T>
struct alignas(2 * sizeof(T)) Range {
  T greatest;
  T least;

  static __device__ Range none() { return {-kLargest<T>, kInfinity<T>}; }
  static __device__ Range of(T score) {
    return {score, score > -kInfinity<T> ? score : kInfinity<T>};
  }

  __device__ T floor() const { return least - greatest; }

  __device__ void merge(const Range& other) {
    greatest = ::fmax(greatest, other.greatest);
    least = ::fmin(least, other.least);
  }

  __device__ void merge_lanes(int distance) {
    merge({__shfl_xor_sync(0xffffffffU, greatest, distance),
           __shfl_xor_sync(0xffffffffU, least, distance)});
  }
};

enum class FactorLayout : uint8_t {
  Blocks,
  // For warpgroups, and of float32 scores. A line is a row of a bfloat16 matrix, with kBlock high
  // parts and then their low ones, and so on. Each 16 lines are so ordered that a lane's sums are
  // those of two adjacent lines of a, and four of b.
  Lines,
};

// The factors of a, or those of b transposed: each line is a row of a or a column of b.
template <typename T>
struct Factors {
  Blocks<T> blocks;
  T* shifts;  // one for each line, padding included
  T* floors;

  __device__ int64_t line(int64_t item, int64_t row) const {
    return item * blocks.rows * kBlock + row;
  }
};

// Computes and owns the factors of both operands. T is the type that they compute in.
template <typename T>
class FactorPair {
 public:
  FactorPair(const MatrixProducts& products, const DeviceLimits& limits,
             FactorLayout layout = FactorLayout::Blocks, const RedoFlags& to_clear = {});

  const Factors<T>& operator[](ProductOperand operand) const { return sides_[operand - kA]; }

 private:
  Workspace<Block<T>> blocks_;
  Workspace<T> lines_;
  std::array<Factors<T>, 2> sides_;
};

}  // namespace aten_ops::native::cuda
