#include "test/support/AllOperators.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>

#include <algorithm>

#include "aten_ops/aten_ops.h"
#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "native/combination/LinearCombination.h"
#include "native/exp/MatrixExp.h"
#include "native/losses/MultiMarginLoss.h"
#include "native/products/LogMatmul.h"
#include "native/products/MaxMatmul.h"
#include "native/softmax/LogSumExp.h"
#include "native/softmax/Softmax.h"
#include "test/chain/Reference.h"

namespace aten_ops::test {
namespace {

void run_chains(const at::Tensor& values, at::IntArrayRef shape, std::vector<at::Tensor>& results) {
  const int64_t states = shape[2];
  const Chain chain{values.narrow(0, 0, c10::multiply_integers(shape)).view(shape),
                    values.narrow(0, 1, states * states).view({states, states}),
                    values.narrow(0, 2, states)};
  constexpr std::array kWanted{true, true, true, false};
  const auto [total, messages] = chain.call(native::Chain<true>::forward);
  const auto [best, paths] = chain.call(chain_viterbi);
  const at::Tensor grad = values.narrow(0, 3, shape[0]);
  results.insert(results.end(), {total, best, paths, chain.call(chain_marginals)});
  for (const auto& [emissions, transitions, start, end] :
       {chain.call(native::Chain<true>::backward, grad, messages, kWanted),
        chain.call(native::ChainPaths<true>::score_backward, grad, paths, kWanted)}) {
    results.insert(results.end(), {emissions, transitions, start});
  }
}

}  // namespace

std::vector<at::Tensor> run_all(const at::Tensor& x) {
  const at::Tensor square = x.narrow(1, 0, x.size(0));
  const at::Tensor target = at::arange(x.size(0), x.options().dtype(at::kLong));
  const at::Tensor y = softmax(x, 1);
  const at::Tensor total = logsumexp(x, 1, /*keepdim=*/true);
  std::vector<at::Tensor> results{y,
                                  total,
                                  softmax(x, 0),
                                  log_softmax(x, std::nullopt),
                                  native::Softmax<false>::backward(x, y, 1, x.scalar_type()),
                                  native::logsumexp_backward(total, x, 1),
                                  multi_margin_loss(x, target),
                                  linear_combination(x, square),
                                  linear_combination(x.t(), x),
                                  native::inner_products(x, y)};
  const auto [of_scores, of_weight] = native::multi_margin_loss_backward(
      x.select(1, 0), x, target.remainder(2), 2, 1.0, x[0], 1, {true, true});
  results.insert(results.end(), {of_scores, of_weight});

  // Small, thin and large products.
  const at::Tensor scores = x.flatten().narrow(0, 0, 300 * 300).view({300, 300});
  const at::Tensor small = scores.view({-1, 20, 20});
  const at::Tensor generators = small.tanh();
  results.insert(results.end(),
                 {aten_ops::matrix_exp(generators), native::matrix_exp_frechet(generators, small)});
  for (const auto& [a, b] : {std::pair(small, small), {square, x}, {scores, scores}}) {
    const at::Tensor wide_a = a.to(at::toOpMathType(x.scalar_type()));
    const at::Tensor wide_b = b.to(wide_a.scalar_type());
    const auto [out, record] = native::log_matmul_forward(wide_a, wide_b);
    const auto [log_a, log_b] =
        native::log_matmul_backward(out, wide_a, wide_b, out, record, {true, true});
    const auto [values, indices] = max_matmul(a, b);
    const auto [max_a, max_b] =
        native::max_matmul_backward(out, indices, a.sym_sizes(), b.sym_sizes(), {true, true});
    results.insert(results.end(), {log_matmul(a, b), log_a, log_b, values, indices, max_a, max_b});
  }

  // Resident, chunked and stepped on a GPU.
  for (const at::DimVector& shape : {at::DimVector{30, 40, 20}, {2, 700, 5}, {8, 3, 260}}) {
    run_chains(x.flatten(), shape, results);
  }
  return results;
}

testing::AssertionResult same_bits(const std::vector<at::Tensor>& a,
                                   const std::vector<at::Tensor>& b) {
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    if (!a.at(i).equal(b.at(i))) {
      return testing::AssertionFailure()
             << "result " << i << " of shape " << a[i].sizes() << " differs by "
             << a[i].sub(b[i]).abs().max().item<double>();
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace aten_ops::test
