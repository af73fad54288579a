#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <optional>
#include <tuple>

#include "aten_ops/export.h"

/// The next token from logits (..., V). Over the last dimension, and in this order:
///
///   temperature   divides the logits; 0 keeps just the largest
///   top_k         keeps so many of the largest; 0 keeps all
///   top_p         keeps the fewest largest of those whose share of the probability reaches it
///   min_p         keeps those with at least this times the largest probability
///
/// Among equal logits the lower index ranks first, and the first token is always kept.
namespace aten_ops {

/// The index of a draw from what is kept, and its log-probability there. A row with NaN or only
/// -inf gets -1 and NaN. With `seeds`, one for each row, the draw uses no generator.
ATEN_OPS_API std::tuple<at::Tensor, at::Tensor> sample(const at::Tensor& logits,
                                                       double temperature = 1, int64_t top_k = 0,
                                                       double top_p = 1, double min_p = 0,
                                                       const std::optional<at::Tensor>& seeds = {},
                                                       std::optional<at::Generator> generator = {});

/// The scaled logits, with -inf for those that are not kept.
ATEN_OPS_API at::Tensor filter_logits(const at::Tensor& logits, double temperature = 1,
                                      int64_t top_k = 0, double top_p = 1, double min_p = 0);

/// The same with settings that broadcast to the rows. One that is absent has no effect.
namespace per_row {

ATEN_OPS_API std::tuple<at::Tensor, at::Tensor> sample(
    const at::Tensor& logits, const std::optional<at::Tensor>& temperature = {},
    const std::optional<at::Tensor>& top_k = {}, const std::optional<at::Tensor>& top_p = {},
    const std::optional<at::Tensor>& min_p = {}, const std::optional<at::Tensor>& seeds = {},
    std::optional<at::Generator> generator = {});

ATEN_OPS_API at::Tensor filter_logits(const at::Tensor& logits,
                                      const std::optional<at::Tensor>& temperature = {},
                                      const std::optional<at::Tensor>& top_k = {},
                                      const std::optional<at::Tensor>& top_p = {},
                                      const std::optional<at::Tensor>& min_p = {});

}  // namespace per_row
}  // namespace aten_ops
