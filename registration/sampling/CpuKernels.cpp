#include "native/sampling/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_sampling_stub, &aten_ops::native::cpu::sample_rows)

}  // namespace at::native
