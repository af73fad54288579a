#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "registration/Define.h"
#include "registration/chain/BatchedForms.h"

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

}  // namespace aten_ops
