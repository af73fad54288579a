#pragma once

#include "aten_ops/alignment.h"

// Each calls a private operator on a batch.
namespace aten_ops::composite {

decltype(aten_ops::ctc_loss) ctc_loss;
decltype(aten_ops::forced_align) forced_align;
decltype(aten_ops::rnnt_loss) rnnt_loss;

// The same as ctc_loss. native/alignment/LatticeLoss.h explains `as_stock`.
at::Tensor ctc_loss_as(bool as_stock, const at::Tensor& logits, const at::Tensor& targets,
                       const at::Tensor& input_lengths, const at::Tensor& target_lengths,
                       int64_t blank, std::string_view reduction, bool zero_infinity,
                       bool normalize);

}  // namespace aten_ops::composite
