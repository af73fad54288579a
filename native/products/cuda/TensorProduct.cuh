#pragma once

#include <c10/util/FunctionRef.h>

#include "native/products/cuda/DeviceProducts.cuh"

// The Tensor strategy. Each function computes the certified part on tensor cores, and calls
// `finish` to launch the direct kernels on what `redo_flags` leave to them.
namespace aten_ops::native::cuda {

using FinishDirectly =
    c10::function_ref<void(const MatrixProducts& products, const RedoFlags& redo_flags)>;

// Pending outputs hold NaN.
void tensor_forward(const MatrixProducts& products, const DeviceLimits& limits,
                    FinishDirectly finish);

// `finish` is called for each gradient, with the work in which that gradient is a's.
void tensor_backward(const MatrixProducts& products, const DeviceLimits& limits,
                     FinishDirectly finish);

}  // namespace aten_ops::native::cuda
