#pragma once

#include "aten_ops/losses.h"

// Each calls a private operator that also returns a record for backward.
namespace aten_ops::composite {

decltype(aten_ops::cross_entropy) cross_entropy;
decltype(aten_ops::token_log_probs) token_log_probs;
decltype(aten_ops::linear_cross_entropy) linear_cross_entropy;
decltype(aten_ops::linear_token_log_probs) linear_token_log_probs;

}  // namespace aten_ops::composite
