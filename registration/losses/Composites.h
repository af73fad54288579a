#pragma once

#include "aten_ops/losses.h"

// Each calls a private operator that also returns a record for backward. They stand with its
// formulas.
namespace aten_ops::composite {

decltype(aten_ops::cross_entropy) cross_entropy;
decltype(aten_ops::token_log_probs) token_log_probs;

}  // namespace aten_ops::composite
