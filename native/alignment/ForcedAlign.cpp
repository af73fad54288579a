#include "native/alignment/ForcedAlign.h"

#include <ATen/ops/empty.h>

#include "dispatch/AlignmentStubs.h"
#include "native/alignment/Arguments.h"
#include "native/alignment/BestPath.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_best_paths_stub);
}  // namespace at::native

namespace aten_ops::native {

template <bool Runs>
std::tuple<at::Tensor, at::Tensor> forced_align(const at::Tensor& log_probs,
                                                const at::Tensor& targets,
                                                const std::optional<at::Tensor>& input_lengths,
                                                const std::optional<at::Tensor>& target_lengths,
                                                int64_t blank) {
  const alignment::Arguments arguments(alignment::kBestPath, log_probs, targets,
                                       input_lengths.value_or(at::Tensor()),
                                       target_lengths.value_or(at::Tensor()), blank);
  const c10::SymIntArrayRef shape = log_probs.sym_sizes().slice(0, 2);
  const at::Tensor scores =
      at::empty_symint(shape, log_probs.options().dtype(at::toOpMathType(log_probs.scalar_type())));
  const at::Tensor labels = at::empty_symint(shape, log_probs.options().dtype(at::kLong));
  if (Runs) {
    const alignment::Preparation preparation(arguments, {});
    alignment::run(log_probs.device(), {preparation.stage()});
    if (labels.numel() > 0) {
      at::native::aten_ops_best_paths_stub(
          log_probs.device().type(),
          alignment::PathCall{preparation.stage().all, labels.mutable_data_ptr<int64_t>(),
                              scores.mutable_data_ptr()});
    }
  }
  return {scores, labels};
}

template ForcedAlign forced_align<false>;
template ForcedAlign forced_align<true>;

}  // namespace aten_ops::native
