#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

namespace aten_ops::native::cuda {

// Uninitialised device memory. It may go out of scope while kernels on the current stream use it.
template <typename T>
class Workspace {
 public:
  explicit Workspace(int64_t count)
      : memory_(count > 0 ? c10::cuda::CUDACachingAllocator::get()->allocate(count * sizeof(T))
                          : c10::DataPtr()) {}

  T* get() const { return static_cast<T*>(memory_.get()); }

 private:
  c10::DataPtr memory_;
};

}  // namespace aten_ops::native::cuda
