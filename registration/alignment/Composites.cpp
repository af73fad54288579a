#include "registration/alignment/Composites.h"

#include "dispatch/Operator.h"
#include "native/alignment/Arguments.h"
#include "native/alignment/ForcedAlign.h"
#include "native/alignment/LatticeLoss.h"
#include "native/core/Reduction.h"

namespace aten_ops::composite {
namespace {

// Makes a batch of one sequence's arguments, and leaves those of a batch as they are.
struct AsBatch {
  AsBatch(const native::alignment::Signature& signature, const at::Tensor& given)
      : is_single(given.dim() == 2),
        scores(is_single ? given.unsqueeze(signature.sequence_dim) : given) {
    check_rank(signature, scores);
  }

  // As in stock, one sequence's targets and lengths may have a dimension for the batch.
  at::Tensor indices(const at::Tensor& given, int64_t rank) const {
    return is_single && given.dim() == rank - 1 ? given.unsqueeze(0) : given;
  }

  std::optional<at::Tensor> lengths(const std::optional<at::Tensor>& given) const {
    return given && given->defined() ? std::optional(indices(*given, 1)) : std::nullopt;
  }

  at::Tensor result(const at::Tensor& batch) const { return is_single ? batch.squeeze(0) : batch; }

  bool is_single;
  at::Tensor scores;
};

const auto& lattice_loss() {
  static const auto op =
      find_operator<decltype(native::LatticeLoss<true>::losses)>("aten_ops::_lattice_loss");
  return op;
}

at::Tensor reduced(const at::Tensor& losses, std::string_view reduction) {
  return reduction == "none" ? losses : reduction == "sum" ? losses.sum() : losses.mean();
}

}  // namespace

at::Tensor ctc_loss_as(bool as_stock, const at::Tensor& logits, const at::Tensor& targets,
                       const at::Tensor& input_lengths, const at::Tensor& target_lengths,
                       int64_t blank, std::string_view reduction, bool zero_infinity,
                       bool normalize) {
  native::check_reduction("ctc_loss", reduction);
  const AsBatch batch(native::alignment::kCtc, logits);
  const at::Tensor losses = lattice_loss().call(
      batch.scores, batch.indices(targets, 2), batch.indices(input_lengths, 1),
      batch.indices(target_lengths, 1), blank, normalize, as_stock, zero_infinity,
      /*per_label=*/reduction == "mean");
  return reduced(batch.result(losses), reduction);
}

at::Tensor ctc_loss(const at::Tensor& logits, const at::Tensor& targets,
                    const at::Tensor& input_lengths, const at::Tensor& target_lengths,
                    int64_t blank, std::string_view reduction, bool zero_infinity, bool normalize) {
  return ctc_loss_as(false, logits, targets, input_lengths, target_lengths, blank, reduction,
                     zero_infinity, normalize);
}

std::tuple<at::Tensor, at::Tensor> forced_align(const at::Tensor& log_probs,
                                                const at::Tensor& targets,
                                                const std::optional<at::Tensor>& input_lengths,
                                                const std::optional<at::Tensor>& target_lengths,
                                                int64_t blank) {
  static const auto op = find_operator<native::ForcedAlign>("aten_ops::_forced_align");
  const AsBatch batch(native::alignment::kBestPath, log_probs);
  const auto [scores, labels] =
      op.call(batch.scores, batch.indices(targets, 2), batch.lengths(input_lengths),
              batch.lengths(target_lengths), blank);
  return {batch.result(labels), batch.result(scores)};
}

at::Tensor rnnt_loss(const at::Tensor& logits, const at::Tensor& targets,
                     const at::Tensor& logit_lengths, const at::Tensor& target_lengths,
                     int64_t blank, std::string_view reduction, bool normalize) {
  native::check_reduction("rnnt_loss", reduction);
  check_rank(native::alignment::kTransducer, logits);
  return reduced(lattice_loss().call(logits, targets, logit_lengths, target_lengths, blank,
                                     normalize, false, false, false),
                 reduction);
}

}  // namespace aten_ops::composite
