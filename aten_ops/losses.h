#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>

#include "aten_ops/export.h"

namespace aten_ops {

/// The multi-class hinge loss of scores (N, C) or (C). A sample of class y loses
/// weight[y] * sum over j != y of max(0, margin - x[y] + x[j])^p, divided by C.
/// `p` is 1 or 2, and `reduction` is "none", "sum" or "mean".
ATEN_OPS_API at::Tensor multi_margin_loss(const at::Tensor& self, const at::Tensor& target,
                                          int64_t p = 1, double margin = 1.0,
                                          const std::optional<at::Tensor>& weight = std::nullopt,
                                          std::string_view reduction = "mean");

}  // namespace aten_ops
