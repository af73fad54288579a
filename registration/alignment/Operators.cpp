#include "native/alignment/ForcedAlign.h"
#include "native/alignment/LatticeLoss.h"
#include "registration/Members.h"
#include "registration/alignment/Composites.h"

namespace aten_ops {

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  define_composite(m,
                   "ctc_loss(Tensor logits, Tensor targets, Tensor input_lengths, Tensor "
                   "target_lengths, int blank=0, str reduction=\"mean\", bool zero_infinity=False, "
                   "*, bool normalize=True) -> Tensor",
                   composite::ctc_loss);
  define_composite(m,
                   "rnnt_loss(Tensor logits, Tensor targets, Tensor logit_lengths, Tensor "
                   "target_lengths, int blank=-1, *, str reduction=\"mean\", bool normalize=True) "
                   "-> Tensor",
                   composite::rnnt_loss);
  using Run = native::LatticeLoss<true>;
  using Meta = native::LatticeLoss<false>;
  const std::string lattices =
      "Tensor logits, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank, bool "
      "normalize, bool as_stock";
  const std::string losses = "(" + lattices + ", bool zero_infinity, bool per_label) -> ";
  // Concatenated targets have no dimension along which vmap could join its members.
  for (const Definition& each :
       {define(m, "_lattice_loss" + losses + "Tensor", Run::losses, Meta::losses),
        define(m, "_lattice_forward" + losses + "(Tensor, Tensor, Tensor, Tensor)", Run::forward,
               Meta::forward),
        define(m,
               "_lattice_backward(Tensor grad, Tensor factors, Tensor record, Tensor posteriors, " +
                   lattices + ") -> Tensor",
               Run::backward, Meta::backward)}) {
    define_batched_form(m, each, batched::one_by_one);
  }

  define_composite(m,
                   "forced_align(Tensor log_probs, Tensor targets, Tensor? input_lengths=None, "
                   "Tensor? target_lengths=None, int blank=0) -> (Tensor labels, Tensor scores)",
                   composite::forced_align);
  define(m,
         "_forced_align(Tensor log_probs, Tensor targets, Tensor? input_lengths, Tensor? "
         "target_lengths, int blank) -> (Tensor, Tensor)",
         native::forced_align<true>, native::forced_align<false>);
}

}  // namespace aten_ops
