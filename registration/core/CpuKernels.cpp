#include "native/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_row_sum_stub, &aten_ops::native::cpu::row_sum)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_gemm_stub, &aten_ops::native::cpu::gemm)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_missing_code_stub, nullptr)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_combine_slices_stub, &aten_ops::native::cpu::combine_slices)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_is_capturing_stub, [](c10::Device) { return false; })

}  // namespace at::native
