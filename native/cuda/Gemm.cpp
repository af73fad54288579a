#include <ATen/core/TensorBase.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/env.h>
#include <cublas_v2.h>

#include <algorithm>

#include "native/core/Matrix.h"
#include "native/core/PlanLog.h"
#include "native/cuda/Kernels.h"

namespace aten_ops::native::cuda {
namespace {

void check(cublasStatus_t status) {
  TORCH_CHECK(status == CUBLAS_STATUS_SUCCESS,
              "aten_ops: cuBLAS failed: ", cublasGetStatusString(status));
}

// A thread's first call makes its handle, which a graph capture would otherwise forbid.
cublasHandle_t current_handle() {
  const c10::cuda::CUDAStreamCaptureModeGuard relaxed(cudaStreamCaptureModeRelaxed);
  return at::cuda::getCurrentCUDABlasHandle();
}

// This thread's handle, at full precision and with its scales in `place` while this lives.
class Handle {
 public:
  explicit Handle(cublasPointerMode_t place) {
    check(cublasGetPointerMode(handle_, &previous_place_));
    check(cublasSetPointerMode(handle_, place));
    check(cublasGetMathMode(handle_, &previous_));
    check(cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    cublasSetMathMode(handle_, previous_);
    cublasSetPointerMode(handle_, previous_place_);
  }

  cublasHandle_t get() const { return handle_; }

 private:
  cublasHandle_t handle_ = current_handle();
  cublasMath_t previous_{};
  cublasPointerMode_t previous_place_{};
};

cudaDataType type_of(const at::TensorBase& tensor) {
  switch (tensor.scalar_type()) {
    case c10::kHalf:
      return CUDA_R_16F;
    case c10::kBFloat16:
      return CUDA_R_16BF;
    case c10::kFloat:
      return CUDA_R_32F;
    case c10::kDouble:
      return CUDA_R_64F;
    case c10::kComplexFloat:
      return CUDA_C_32F;
    case c10::kComplexDouble:
      return CUDA_C_64F;
    default:
      TORCH_INTERNAL_ASSERT(false, "no GEMM for ", tensor.scalar_type());
  }
}

// cuBLAS is column-major, so it sees the transpose of a matrix with dense rows.
struct Transpose {
  cublasOperation_t operation;
  int64_t pitch;

  explicit Transpose(const at::TensorBase& matrices) {
    if (has_dense_rows(matrices) && !matrices.is_conj()) {
      operation = CUBLAS_OP_N;
      pitch = std::max(matrices.stride(1), matrices.size(2));
    } else {
      operation = matrices.is_conj() ? CUBLAS_OP_C : CUBLAS_OP_T;
      pitch = std::max(matrices.stride(2), matrices.size(1));
    }
  }
};

template <typename T>
void multiply(const at::TensorBase& out, const at::TensorBase& a, const at::TensorBase& b,
              bool accumulates, const void* scales, cublasComputeType_t compute) {
  // A real type reads only the first number of each.
  const c10::complex<T> one(1);
  const c10::complex<T> kept(accumulates ? 1 : 0);
  const bool is_scaled = scales != nullptr;
  const Handle handle(is_scaled ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
  const void* const alpha = is_scaled ? scales : &one;
  const void* const beta = is_scaled ? static_cast<const T*>(scales) + (accumulates ? 2 : 1)
                                     : static_cast<const void*>(&kept);
  const Transpose left(b);
  const Transpose right(a);
  check(cublasGemmStridedBatchedEx_64(
      handle.get(), left.operation, right.operation, out.size(2), out.size(1), a.size(2), alpha,
      b.const_data_ptr(), type_of(b), left.pitch, b.stride(0), a.const_data_ptr(), type_of(a),
      right.pitch, a.stride(0), beta, out.mutable_data_ptr(), type_of(out), Transpose(out).pitch,
      out.stride(0), out.size(0), compute, CUBLAS_GEMM_DEFAULT));
}

}  // namespace

void gemm(const at::TensorBase& out, const at::TensorBase& a, const at::TensorBase& b,
          bool accumulates, const void* scales) {
  const c10::cuda::CUDAGuard guard(out.device());
  log_plan("gemm", "cuBLAS", a.sizes(), " times ", b.sizes());
  if (c10::toRealValueType(a.scalar_type()) == c10::kDouble) {
    // This variable has cuBLAS emulate float64 in fixed point, which loses small entries. Pedantic
    // overrules it, but is kept for that case, as it may also turn off the tensor cores.
    static const bool may_emulate = c10::utils::has_env("CUBLAS_EMULATE_DOUBLE_PRECISION");
    multiply<double>(out, a, b, accumulates, scales,
                     may_emulate ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_64F);
  } else {
    // Pedantic keeps the environment from turning on TF32. For 16-bit types, whose products are
    // exact in any case, it would turn off the tensor cores.
    multiply<float>(out, a, b, accumulates, scales,
                    a.element_size() == 2 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_32F_PEDANTIC);
  }
}

}  // namespace aten_ops::native::cuda
