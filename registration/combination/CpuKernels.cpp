#include "native/combination/cpu/Kernels.h"
#include "native/cpu/Kernels.h"
#include "registration/CpuDispatch.h"

namespace at::native {

ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_linear_combination_stub,
                               &aten_ops::native::cpu::combine_slices)
ATEN_OPS_REGISTER_CPU_DISPATCH(aten_ops_inner_products_stub, &aten_ops::native::cpu::inner_products)

}  // namespace at::native
