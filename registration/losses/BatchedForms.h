#pragma once

#include "registration/Members.h"

namespace aten_ops::batched {

// For members that have their own weights, or their own reduction.
std::vector<at::Tensor> multi_margin_loss(const Members& members);
std::vector<at::Tensor> multi_margin_loss_backward(const Members& members);

// For members that have their own reduction. Those with their own weights take a call each.
std::vector<at::Tensor> cross_entropy(const Members& members);
std::vector<at::Tensor> cross_entropy_backward(const Members& members);

}  // namespace aten_ops::batched
