#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "native/chain/ChainPosterior.h"
#include "registration/Seeds.h"
#include "registration/chain/BatchedForms.h"
#include "registration/chain/Composites.h"

namespace aten_ops {
namespace {

// The schema of an operator that takes a chain's five arguments.
std::string of_chain(const std::string& name, const char* results) {
  return name +
         "(Tensor emissions, Tensor transitions, Tensor? start=None, Tensor? end=None, Tensor? "
         "lengths=None) -> " +
         results;
}

// The same with further arguments, and so without defaults.
std::string of_chain_and(const std::string& name, const char* rest) {
  return name +
         "(Tensor emissions, Tensor transitions, Tensor? start, Tensor? end, Tensor? lengths, " +
         rest;
}

std::string of_bands(const std::string& name, const char* results) {
  return name +
         ".banded(Tensor emissions, Tensor bands, int[] offsets, Tensor? start=None, Tensor? "
         "end=None, Tensor? lengths=None) -> " +
         results;
}

template <typename Signature>
void define_chain(torch::Library& m, const std::string& schema, Signature* run, Signature* meta,
                  Traits traits = {}) {
  define_batched_form(m, define(m, schema, run, meta, traits), batched::chains);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  using native::Chain;
  using native::ChainPaths;
  define_chain(m, of_chain("chain_log_partition", "Tensor"), Chain<true>::log_partition,
               Chain<false>::log_partition, {.cast = raise_16_bit_to_float32});
  define_chain(m, of_chain("chain_marginals", "Tensor"), Chain<true>::marginals,
               Chain<false>::marginals, {.cast = raise_16_bit_to_float32});
  define_chain(m, of_chain("chain_viterbi", "(Tensor scores, Tensor paths)"),
               ChainPaths<true>::viterbi, ChainPaths<false>::viterbi,
               {.cast = raise_16_bit_to_float32});

  define_chain(m, of_chain("_chain_forward", "(Tensor log_partition, Tensor messages)"),
               Chain<true>::forward, Chain<false>::forward);
  define_chain(
      m,
      of_chain_and(
          "_chain_backward",
          "Tensor grad, Tensor messages, bool[4] wanted) -> (Tensor, Tensor, Tensor, Tensor)"),
      Chain<true>::backward, Chain<false>::backward);
  define_chain(
      m,
      of_chain_and("_chain_derivative",
                   "Tensor? grad, Tensor? u_emissions, Tensor? u_transitions, Tensor? u_start, "
                   "Tensor? u_end, Tensor? v_emissions, Tensor? v_transitions, Tensor? v_start, "
                   "Tensor? v_end, bool[5] wanted) -> (Tensor, Tensor, Tensor, Tensor, Tensor)"),
      Chain<true>::derivative, Chain<false>::derivative);
  define_chain(m, of_chain_and("_chain_score", "Tensor paths) -> Tensor"), ChainPaths<true>::score,
               ChainPaths<false>::score, {.cast = raise_16_bit_to_float32});
  define_chain(
      m,
      of_chain_and(
          "_chain_score_backward",
          "Tensor grad, Tensor paths, bool[4] wanted) -> (Tensor, Tensor, Tensor, Tensor)"),
      ChainPaths<true>::score_backward, ChainPaths<false>::score_backward);
}

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  using Run = native::ChainPosterior<true>;
  using Meta = native::ChainPosterior<false>;
  define_composite(
      m,
      of_chain("chain_posterior",
               "(Tensor log_partition, Tensor log_marginals, Tensor transition_counts)"),
      composite::chain_posterior);
  define_chain(m, of_chain("_chain_posterior", "(Tensor, Tensor, Tensor)"), Run::posterior,
               Meta::posterior);
  define_composite(m,
                   "chain_filter(Tensor emissions, Tensor transitions, Tensor? start=None, Tensor? "
                   "lengths=None) -> (Tensor log_filtered, Tensor log_normalizers)",
                   composite::chain_filter);
  define_chain(m, of_chain("_chain_filter", "(Tensor, Tensor)"), Run::filter, Meta::filter);
  define_chain(
      m,
      of_chain_and("_chain_pull_back",
                   "Tensor? of_log_marginals, Tensor? of_log_filtered, Tensor? of_log_normalizers, "
                   "int[]? offsets, bool[4] wanted) -> (Tensor, Tensor, Tensor, Tensor)"),
      Run::pull_back, Meta::pull_back);
  define_random(
      m,
      "chain_sample(Tensor emissions, Tensor transitions, Tensor? start=None, Tensor? end=None, "
      "Tensor? lengths=None, *, int num_samples=1, Generator? generator=None) -> Tensor",
      composite::chain_sample);
  define_chain(m, of_chain_and("_chain_sample", "Tensor seeds) -> Tensor"),
               native::ChainPaths<true>::sample, native::ChainPaths<false>::sample,
               {.cast = raise_16_bit_to_float32});
}

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  using native::Chain;
  using native::ChainPaths;
  define_composite(m, of_bands("chain_log_partition", "Tensor"), composite::banded_log_partition);
  define_composite(m, of_bands("chain_marginals", "Tensor"), composite::banded_marginals);
  define_composite(m, of_bands("chain_viterbi", "(Tensor scores, Tensor paths)"),
                   composite::banded_viterbi);
  define_chain(m, of_chain_and("_banded_forward", "int[] offsets, bool keeps) -> (Tensor, Tensor)"),
               Chain<true>::banded_forward, Chain<false>::banded_forward,
               {.cast = raise_16_bit_to_float32});
  define_chain(m, of_chain_and("_banded_marginals", "int[] offsets) -> Tensor"),
               Chain<true>::banded_marginals, Chain<false>::banded_marginals,
               {.cast = raise_16_bit_to_float32});
  define_chain(m, of_chain_and("_banded_viterbi", "int[] offsets) -> (Tensor, Tensor)"),
               ChainPaths<true>::banded_viterbi, ChainPaths<false>::banded_viterbi,
               {.cast = raise_16_bit_to_float32});
  define_chain(m,
               of_chain_and("_banded_backward",
                            "Tensor grad, Tensor messages, int[] offsets, bool[4] wanted) -> "
                            "(Tensor, Tensor, Tensor, Tensor)"),
               Chain<true>::banded_backward, Chain<false>::banded_backward);
  define_chain(m,
               of_chain_and("_banded_score_backward",
                            "Tensor grad, Tensor paths, int[] offsets, bool[4] wanted) -> (Tensor, "
                            "Tensor, Tensor, Tensor)"),
               ChainPaths<true>::banded_score_backward, ChainPaths<false>::banded_score_backward);
}

}  // namespace aten_ops
