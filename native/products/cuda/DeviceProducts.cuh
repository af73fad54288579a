#pragma once

#include <ATen/cuda/detail/IntegerDivider.cuh>

#include "native/core/IntMath.h"
#include "native/core/MatrixProducts.h"
#include "native/cuda/Launch.cuh"
#include "native/products/cuda/ProductPlan.h"

namespace aten_ops::native::cuda {

// MatrixProducts as a kernel's parameter.
class DeviceProducts {
 public:
  explicit DeviceProducts(const MatrixProducts& products)
      : shape(products.shape),
        count(products.count()),
        strides_(products.strides),
        locator_(products) {}

  __device__ Product operator[](int64_t item) const {
    return {shape, strides_, locator_.locate(static_cast<uint32_t>(item))};
  }

  ProductShape shape;
  int64_t count;

 private:
  PerOperand<MatrixStrides, kProductOperands> strides_;
  BatchLocator<kProductOperands> locator_;
};

// One digit of a mixed-radix index. Taking it costs a multiplication while the index fits 31 bits.
class IndexDigit {
 public:
  explicit IndexDigit(int64_t size) : size_(size), narrow_(std::min<int64_t>(size, INT32_MAX)) {}

  C10_HOST_DEVICE int64_t size() const { return size_; }

  // Removes the lowest digit from `index`, and returns it.
  __device__ int64_t take(int64_t& index) const {
    const int64_t whole = index;
    index = (whole | size_) >> 31 == 0 ? narrow_.div(static_cast<uint32_t>(whole)) : whole / size_;
    return whole - index * size_;
  }

 private:
  int64_t size_;
  at::cuda::detail::IntDivider<uint32_t> narrow_;
};

// Where a certified product has left work to the direct kernels: a flag for each kBlock x kBlock
// block of their outputs. Without flags, all the work is theirs.
struct RedoFlags {
  uint8_t* flags = nullptr;
  int64_t item_stride = 0;
  MatrixStrides strides{};

  __device__ bool exist() const { return flags != nullptr; }

  // Ahead of a kernel that only sets them. All threads of a grid call this.
  __device__ void clear(int64_t items) const {
    for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < items * item_stride;
         i += int64_t{gridDim.x} * blockDim.x) {
      flags[i] = 0;
    }
  }

  __device__ uint8_t& at(int64_t item, int64_t row, int64_t column) const {
    return *Matrix<uint8_t>{flags + item * item_stride, strides}.at(row / kBlock, column / kBlock);
  }
};

}  // namespace aten_ops::native::cuda
