#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "aten_ops/build_info.h"
#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "native/combination/LinearCombination.h"
#include "native/exp/MatrixExp.h"
#include "native/losses/MultiMarginLoss.h"
#include "native/products/LogMatmul.h"
#include "native/products/LogMatmulMarginal.h"
#include "native/products/MaxMatmul.h"
#include "native/softmax/LogSumExp.h"
#include "native/softmax/Softmax.h"

namespace aten_ops {
namespace {

void refuse_cuda(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK(false, op.schema().name(),
              ": expected CPU tensors, as this build of aten_ops has no CUDA kernels, but got a "
              "CUDA tensor. Rebuild with nvcc on PATH.");
}

// `Run` serves both devices, since it ends in a stub. It starts by calling `Meta`.
template <auto Run, auto Meta>
void bind(torch::Library& m, const char* name) {
  m.impl(name, torch::dispatch(c10::DispatchKey::CPU, TORCH_FN(Run)));
  m.impl(name, torch::dispatch(c10::DispatchKey::Meta, TORCH_FN(Meta)));
  m.impl(name, torch::dispatch(c10::DispatchKey::CUDA,
                               built_with_cuda()
                                   ? torch::CppFunction(TORCH_FN(Run))
                                   : torch::CppFunction::makeFromBoxedFunction<refuse_cuda>()));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(aten_ops, m) {
  using native::Chain;
  using native::ChainPaths;
  using Softmax = native::Softmax<false>;
  using LogSoftmax = native::Softmax<true>;
  bind<Softmax::forward, Softmax::forward_meta>(m, "softmax");
  bind<Softmax::backward, Softmax::backward_meta>(m, "_softmax_backward");
  bind<LogSoftmax::forward, LogSoftmax::forward_meta>(m, "log_softmax");
  bind<LogSoftmax::backward, LogSoftmax::backward_meta>(m, "_log_softmax_backward");
  bind<native::logsumexp, native::logsumexp_meta>(m, "logsumexp");
  bind<native::logsumexp_backward, native::logsumexp_backward_meta>(m, "_logsumexp_backward");
  bind<native::multi_margin_loss, native::multi_margin_loss_meta>(m, "multi_margin_loss");
  bind<native::multi_margin_loss_backward, native::multi_margin_loss_backward_meta>(
      m, "_multi_margin_loss_backward");
  bind<native::linear_combination, native::linear_combination_meta>(m, "linear_combination");
  bind<native::inner_products, native::inner_products_meta>(m, "_inner_products");
  bind<native::log_matmul, native::log_matmul_meta>(m, "log_matmul");
  bind<native::log_matmul_direct, native::log_matmul_meta>(m, "_log_matmul_direct");
  bind<native::log_matmul_forward, native::log_matmul_forward_meta>(m, "_log_matmul_forward");
  bind<native::log_matmul_backward, native::log_matmul_backward_meta>(m, "_log_matmul_backward");
  bind<native::log_matmul_marginal, native::log_matmul_marginal_meta>(m, "_log_matmul_marginal");
  bind<native::max_matmul, native::max_matmul_meta>(m, "max_matmul");
  bind<native::max_matmul_backward, native::max_matmul_backward_meta>(m, "_max_matmul_backward");
  bind<native::matrix_exp, native::matrix_exp_meta>(m, "matrix_exp");
  bind<native::matrix_exp_frechet, native::matrix_exp_frechet_meta>(m, "_matrix_exp_frechet");
  bind<Chain<true>::log_partition, Chain<false>::log_partition>(m, "chain_log_partition");
  bind<Chain<true>::marginals, Chain<false>::marginals>(m, "chain_marginals");
  bind<Chain<true>::forward, Chain<false>::forward>(m, "_chain_forward");
  bind<Chain<true>::backward, Chain<false>::backward>(m, "_chain_backward");
  bind<Chain<true>::derivative, Chain<false>::derivative>(m, "_chain_derivative");
  bind<ChainPaths<true>::viterbi, ChainPaths<false>::viterbi>(m, "chain_viterbi");
  bind<ChainPaths<true>::score, ChainPaths<false>::score>(m, "_chain_score");
  bind<ChainPaths<true>::score_backward, ChainPaths<false>::score_backward>(
      m, "_chain_score_backward");
}

}  // namespace aten_ops
