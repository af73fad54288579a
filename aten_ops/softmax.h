#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "aten_ops/export.h"

namespace aten_ops {

/// exp(self) / sum(exp(self)) along `dim`, or over the whole tensor if `dim` is std::nullopt.
/// With `dtype`, the input is converted to it first.
ATEN_OPS_API at::Tensor softmax(const at::Tensor& self, std::optional<int64_t> dim,
                                std::optional<at::ScalarType> dtype = std::nullopt);

/// The logarithm of softmax, with the same arguments.
ATEN_OPS_API at::Tensor log_softmax(const at::Tensor& self, std::optional<int64_t> dim,
                                    std::optional<at::ScalarType> dtype = std::nullopt);

/// log(sum(exp(self))) over one or more dimensions, or over all if `dim` is std::nullopt.
ATEN_OPS_API at::Tensor logsumexp(const at::Tensor& self, at::OptionalIntArrayRef dim,
                                  bool keepdim = false);

}  // namespace aten_ops
