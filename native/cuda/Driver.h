#pragma once

#include <c10/cuda/CUDAException.h>
#include <cuda.h>

namespace aten_ops::native::cuda {

// For what the runtime has no word for. Linking the driver would keep the library from loading on a
// machine without one.
template <typename Function>
Function* driver_function(const char* name) {
  constexpr unsigned kDriverVersion = 12000;
  void* function = nullptr;
  C10_CUDA_CHECK(cudaGetDriverEntryPointByVersion(name, &function, kDriverVersion,
                                                  cudaEnableDefault, nullptr));
  return reinterpret_cast<Function*>(function);
}

}  // namespace aten_ops::native::cuda
