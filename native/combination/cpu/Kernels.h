#pragma once

#include "dispatch/CombinationStubs.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

InnerProductsKernel inner_products;

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
