#pragma once

#include "native/cuda/Workspace.h"
#include "native/products/cuda/Blocks.cuh"

namespace aten_ops::native::cuda {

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
  FactorPair(const MatrixProducts& products, const DeviceLimits& limits);

  const Factors<T>& operator[](ProductOperand operand) const { return sides_[operand - kA]; }

 private:
  Workspace<Block<T>> blocks_;
  Workspace<T> lines_;
  std::array<Factors<T>, 2> sides_;
};

}  // namespace aten_ops::native::cuda
