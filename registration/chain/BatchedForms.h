#pragma once

#include "registration/Members.h"

namespace aten_ops::batched {

// The sequences of all members form one batch. This serves each of the chain operators.
std::vector<at::Tensor> chains(const Members& members);

}  // namespace aten_ops::batched
