#include <torch/library.h>

TORCH_LIBRARY(aten_ops, m) {
  m.def("softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor");
  m.def("log_softmax(Tensor self, int? dim, ScalarType? dtype=None) -> Tensor");
  m.def("logsumexp(Tensor self, int[1]? dim, bool keepdim=False) -> Tensor");
  m.def(
      "multi_margin_loss(Tensor self, Tensor target, int p=1, float margin=1.0, "
      "Tensor? weight=None, str reduction=\"mean\") -> Tensor");
  m.def("linear_combination(Tensor input, Tensor coefficients) -> Tensor");
  m.def("log_matmul(Tensor a, Tensor b) -> Tensor");
  m.def("max_matmul(Tensor a, Tensor b) -> (Tensor values, Tensor indices)");
  m.def("matrix_exp(Tensor self) -> Tensor");
  const auto define_chain = [&](const std::string& name, const std::string& results) {
    m.def((name +
           "(Tensor emissions, Tensor transitions, Tensor? start=None, Tensor? end=None, "
           "Tensor? lengths=None) -> " +
           results)
              .c_str());
  };
  define_chain("chain_log_partition", "Tensor");
  define_chain("chain_marginals", "Tensor");
  define_chain("chain_viterbi", "(Tensor scores, Tensor paths)");

  // Private: these may change in any release.
  m.def(
      "_softmax_backward(Tensor grad, Tensor output, int? dim, ScalarType input_dtype) -> Tensor");
  m.def(
      "_log_softmax_backward(Tensor grad, Tensor output, int? dim, ScalarType input_dtype) -> "
      "Tensor");
  m.def("_logsumexp_backward(Tensor grad, Tensor self, int[1]? dim) -> Tensor");
  m.def(
      "_multi_margin_loss_backward(Tensor grad, Tensor self, Tensor target, int p, float margin, "
      "Tensor? weight, SymInt divisor, bool[2] wanted) -> (Tensor, Tensor)");
  m.def("_inner_products(Tensor a, Tensor b) -> Tensor");
  m.def("_matrix_exp_frechet(Tensor self, Tensor direction) -> Tensor");
  m.def("_log_matmul_direct(Tensor a, Tensor b) -> Tensor");
  m.def("_log_matmul_forward(Tensor a, Tensor b) -> (Tensor out, Tensor record)");
  m.def(
      "_log_matmul_backward(Tensor grad, Tensor a, Tensor b, Tensor out, Tensor record, "
      "bool[2] wanted) -> (Tensor, Tensor)");
  m.def(
      "_log_matmul_marginal(Tensor a, Tensor b, Tensor? on_out, Tensor? on_a, Tensor? on_b, "
      "int kept) -> Tensor");
  m.def(
      "_max_matmul_backward(Tensor grad, Tensor indices, SymInt[] a_sizes, SymInt[] b_sizes, "
      "bool[2] wanted) -> (Tensor, Tensor)");
  define_chain("_chain_forward", "(Tensor log_partition, Tensor messages)");
  const auto define_chain_with = [&](const std::string& name, const std::string& rest) {
    m.def((name +
           "(Tensor emissions, Tensor transitions, Tensor? start, Tensor? end, "
           "Tensor? lengths, " +
           rest)
              .c_str());
  };
  define_chain_with(
      "_chain_backward",
      "Tensor grad, Tensor messages, bool[4] wanted) -> (Tensor, Tensor, Tensor, Tensor)");
  define_chain_with("_chain_derivative",
                    "Tensor? grad, Tensor? u_emissions, Tensor? u_transitions, Tensor? u_start, "
                    "Tensor? u_end, Tensor? v_emissions, Tensor? v_transitions, Tensor? v_start, "
                    "Tensor? v_end, bool[5] wanted) -> (Tensor, Tensor, Tensor, Tensor, Tensor)");
  define_chain_with("_chain_score", "Tensor paths) -> Tensor");
  define_chain_with(
      "_chain_score_backward",
      "Tensor grad, Tensor paths, bool[4] wanted) -> (Tensor, Tensor, Tensor, Tensor)");
}
