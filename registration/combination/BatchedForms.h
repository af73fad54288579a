#pragma once

#include "registration/Members.h"

namespace aten_ops::batched {

// For members that differ in both operands.
std::vector<at::Tensor> linear_combination(const Members& members);
std::vector<at::Tensor> inner_products(const Members& members);

}  // namespace aten_ops::batched
