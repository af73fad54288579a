#pragma once

#include "dispatch/CombinationStubs.h"

namespace aten_ops::native::cuda {

LinearCombinationKernel linear_combination;
InnerProductsKernel inner_products;

}  // namespace aten_ops::native::cuda
