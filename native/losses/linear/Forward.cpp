#include <ATen/ops/empty.h>

#include "native/core/IntMath.h"
#include "native/losses/LogitRows.h"
#include "native/losses/linear/LinearLogits.h"
#include "native/losses/linear/Operands.h"

namespace aten_ops::native {
namespace {

LinearResults allocate_results(const LinearArguments& arguments,
                               const std::optional<c10::SymInt>& kept) {
  arguments.check();
  arguments.check_workspace(kept);
  const at::TensorOptions wide = wide_options(arguments.input);
  const auto result = [&] { return at::empty_symint(arguments.index.sym_sizes(), wide); };
  return {result(),
          result(),
          result(),
          result(),
          at::empty_symint(arguments.shape_for(kRecordNumbers), wide.dtype(at::kDouble)),
          at::empty_symint(arguments.shape_for(kept.value_or(0)), arguments.input.options())};
}

// The kept classes come last, as their weights need the tokens' totals.
void measure(const LinearOperands& operands, const std::array<void*, 4>& results,
             const at::Tensor& kept) {
  const LinearCall& call = operands.call();
  const LinearPlan& plan = operands.plan();
  const at::TensorOptions wide = wide_options(kept);
  const int64_t kept_classes = std::min(kept.size(1), call.classes);
  const int64_t tiles = ceil_div(std::max(plan.merged, kept_classes), kTileClasses);
  const at::Tensor sums = at::empty({call.tokens, tiles, 4}, wide);
  const at::Tensor logits = at::empty({call.tokens, plan.is_fused ? 0 : plan.chunk}, wide);
  const AnyMatrix tile_sums{sums.mutable_data_ptr(), {tiles, 1}};

  operands.run(stage::FindTargets{}, call.depth);
  int64_t rest = call.classes;
  const auto add = [&](ClassRange range, const AnyMatrix& weights) {
    operands.run_tiles({range, {}, weights, tile_sums, nullptr}, logits);
    rest -= range.count;
    operands.run(
        stage::MergeTiles{tile_sums, range.count, rest == 0 ? results : std::array<void*, 4>{}},
        std::min<int64_t>(range.count / kTileClasses, 256));
  };
  LinearOperands::for_each_piece({kept_classes, call.classes - kept_classes}, plan.merged,
                                 [&](ClassRange range) { add(range, {}); });
  if (kept_classes > 0) {
    add({0, kept_classes}, any_matrix(kept));
    operands.run(stage::Rebase{tile_sums, kept_classes, any_matrix(kept)}, kept_classes / 8);
  }
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param): the signature is the operator's
LinearResults linear_logits_meta(const at::Tensor& input, const at::Tensor& weight,
                                 const std::optional<at::Tensor>& bias, const at::Tensor& index,
                                 const std::optional<at::Tensor>& shares, int64_t ignore_index,
                                 double temperature, std::optional<double> softcap, bool is_loss,
                                 std::optional<int64_t> workspace,
                                 std::optional<c10::SymInt> kept) {
  return allocate_results(
      {input, weight, bias.value_or(at::Tensor()), index, shares.value_or(at::Tensor()),
       ignore_index, temperature, softcap, is_loss, workspace},
      kept);
}

LinearResults linear_logits(const at::Tensor& input, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias, const at::Tensor& index,
                            const std::optional<at::Tensor>& shares, int64_t ignore_index,
                            double temperature, std::optional<double> softcap, bool is_loss,
                            std::optional<int64_t> workspace, std::optional<c10::SymInt> kept) {
  const LinearArguments arguments{input,
                                  weight,
                                  bias.value_or(at::Tensor()),
                                  index,
                                  shares.value_or(at::Tensor()),
                                  ignore_index,
                                  temperature,
                                  softcap,
                                  is_loss,
                                  workspace};
  LinearResults results = allocate_results(arguments, kept);
  const auto& [log_probs, entropy, logsumexp, smoothing, record, weights] = results;
  if (index.numel() > 0) {
    measure(LinearOperands(arguments, record, weights.size(-1), /*is_backward=*/false),
            {log_probs.mutable_data_ptr(), entropy.mutable_data_ptr(), logsumexp.mutable_data_ptr(),
             smoothing.mutable_data_ptr()},
            weights.view({index.numel(), weights.size(-1)}));
  }
  return results;
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace aten_ops::native
