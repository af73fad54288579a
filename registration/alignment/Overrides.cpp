#include "registration/Overrides.h"

#include <ATen/ops/tensor.h>

#include "registration/alignment/Composites.h"

namespace aten_ops::overrides {
namespace {

// Stock has no 16-bit kernels, and takes no empty tensor.
bool is_stock_ctc(const at::Tensor& log_probs, const at::Tensor& targets,
                  const at::Tensor& target_lengths, int64_t reduction) {
  const bool is_padded_vector = log_probs.dim() == 2 && targets.dim() == 1 &&
                                !target_lengths.is_cuda() && target_lengths.numel() == 1 &&
                                target_lengths.item<int64_t>() != targets.numel();
  return is_plain_floating(log_probs) && log_probs.element_size() > 2 && log_probs.numel() > 0 &&
         (targets.is_cpu() || targets.device() == log_probs.device()) && !is_padded_vector &&
         reduction_name(reduction) != nullptr;
}

Outcome ctc_loss(const at::Tensor& log_probs, const at::Tensor& targets,
                 const at::Tensor& input_lengths, const at::Tensor& target_lengths, int64_t blank,
                 int64_t reduction, bool zero_infinity) {
  if (!std::ranges::all_of(
          std::array{log_probs, targets, input_lengths, target_lengths},
          [](const at::Tensor& each) { return is_eager(each) && is_plain(each); })) {
    return std::nullopt;
  }
  try {
    // Stock reads the lengths too, so that a bad one throws.
    const bool can_read = !native::is_capturing(log_probs.device());
    const at::Tensor frames = can_read ? input_lengths.cpu() : input_lengths;
    const at::Tensor labels = can_read ? target_lengths.cpu() : target_lengths;
    if (!is_stock_ctc(log_probs, targets, labels, reduction)) {
      return std::nullopt;
    }
    return composite::ctc_loss_as(/*as_stock=*/true, log_probs, targets, frames, labels, blank,
                                  reduction_name(reduction), zero_infinity, /*normalize=*/false);
  } catch (const c10::IndexError&) {
    throw;  // for such a label, stock would read out of bounds
  } catch (const c10::Error&) {
    return std::nullopt;  // stock takes it after all, or refuses it in its own words
  }
}

Outcome ctc_loss_of_lists(const at::Tensor& log_probs, const at::Tensor& targets,
                          at::IntArrayRef input_lengths, at::IntArrayRef target_lengths,
                          int64_t blank, int64_t reduction, bool zero_infinity) {
  if (!is_eager(log_probs)) {
    return std::nullopt;
  }
  return ctc_loss(log_probs, targets, at::tensor(input_lengths), at::tensor(target_lengths), blank,
                  reduction, zero_infinity);
}

const Table table{composite_entry<ctc_loss>("ctc_loss.Tensor"),
                  composite_entry<ctc_loss_of_lists>("ctc_loss.IntList")};

}  // namespace
}  // namespace aten_ops::overrides
