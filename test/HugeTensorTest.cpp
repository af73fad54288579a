#include <torch/csrc/autograd/autograd.h>

#include "aten_ops/aten_ops.h"
#include "test/chain/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/OpTest.h"
#include "test/support/References.h"

namespace aten_ops::test {
namespace {

using HugeTensor = OpTest;

TEST_P(HugeTensor, SoftmaxOfMoreThan2To32Elements) {
  if (!has_gigabytes(64)) {
    return;
  }
  for (const Shape& shape : {Shape{4300, 1000003}, Shape{430000000, 10}}) {
    for (const int64_t dim : {1, 0}) {
      const at::Tensor x = full(dim == 1 ? shape : Shape{shape[1], shape[0]}, 0);
      const at::Tensor ends = indices({0, shape[0] / 2, shape[0] - 1});
      const at::Tensor rows = random(x.index_select(1 - dim, ends).sizes(), 3);
      x.index_copy_(1 - dim, ends, rows).requires_grad_();

      const at::Tensor y = softmax(x, dim);
      const at::Tensor y_rows = y.detach().index_select(1 - dim, ends);
      EXPECT_TRUE(matches(y_rows, reference::softmax(rows, dim)));
      const at::Tensor dx = torch::autograd::grad({y}, {x}, {x.detach()})[0];
      EXPECT_TRUE(
          matches(dx.index_select(1 - dim, ends), reference::softmax_backward(rows, y_rows, dim)));
      // Whatever was left unwritten is NaN.
      EXPECT_FALSE((y.detach().max() + dx.max()).isnan().item<bool>());
    }
  }
}

TEST_P(HugeTensor, RowLongerThan2To31Elements) {
  if (!has_gigabytes(32)) {
    return;
  }
  constexpr int64_t kLength = (int64_t{1} << 31) + 77;
  const at::Tensor x = full({kLength}, 0);
  x[0] = 20;
  x[kLength - 1] = 21;
  x.requires_grad_();
  const at::Tensor probes = indices({0, 1, kLength - 2, kLength - 1});
  const auto probe = [&](const at::Tensor& tensor) {
    return tensor.detach().index_select(0, probes);
  };
  const auto expect = [](const at::Tensor& actual, const at::Tensor& values) {
    EXPECT_TRUE(matches(actual, {values, 2e-6 * values.abs()}));
  };
  const at::Tensor scores = probe(x).cpu().to(at::kDouble);
  const at::Tensor total = (scores.exp().sum() + (kLength - 4)).log();

  const at::Tensor sum = logsumexp(x, 0);
  expect(sum.detach(), total);
  expect(probe(torch::autograd::grad({sum}, {x})[0]), (scores - total).exp());
  expect(probe(softmax(x, 0)), (scores - total).exp());

  const at::Tensor y = log_softmax(x, 0);
  expect(probe(y), scores - total);
  const at::Tensor dx = torch::autograd::grad({y}, {x}, {x.detach()})[0];
  EXPECT_TRUE(matches(probe(dx), reference::log_softmax_backward(scores, probe(y), 0)));
  EXPECT_FALSE((y.detach().max() + dx.max()).isnan().item<bool>());
}

TEST_P(HugeTensor, MarginLossOfMoreThan2To31Elements) {
  if (!has_gigabytes(32)) {
    return;
  }
  for (const Shape& shape : {Shape{220000000, 10}, Shape{1, (int64_t{1} << 31) + 77}}) {
    const int64_t samples = shape[0];
    const int64_t last = shape[1] - 1;
    // Only the first and the last score but one are past the hinge, by 1 and by 3.
    const at::Tensor x = full(shape, -2);
    x.select(1, last).fill_(0);
    x[0][0] = 0;
    x[-1][-2] = 2;
    x.requires_grad_();
    const at::Tensor loss = multi_margin_loss(x, indices({last}).expand(samples), 1, 1, {}, "sum");
    const double share = 1.0 / static_cast<double>(shape[1]);
    EXPECT_TRUE(holds(loss.detach(), {4 * share}));
    const at::Tensor dx = torch::autograd::grad({loss}, {x})[0];
    EXPECT_TRUE(holds(dx[0][0], {share}));
    EXPECT_TRUE(holds(dx[-1].slice(0, -3), {0, share, samples == 1 ? -2 * share : -share}));
    EXPECT_TRUE(holds(dx.max(), {share}));
  }
}

TEST_P(HugeTensor, CombinationOfSlicesLongerThan2To31Elements) {
  if (!has_gigabytes(48)) {
    return;
  }
  for (const int64_t length : {(int64_t{1} << 31) + 64, (int64_t{1} << 31) + 77}) {
    const at::Tensor x = full({2, length}, 0);
    x.select(1, 0).copy_(vector({1, 2}));
    x.select(1, -1).copy_(vector({3, 5}));
    const at::Tensor coefficients = vector({2, 1}).view({1, 2}).requires_grad_();
    const at::Tensor y = linear_combination(x, coefficients);
    EXPECT_TRUE(holds(y.detach().index_select(1, indices({0, 1, length - 1})), {4, 0, 11}));
    EXPECT_TRUE(holds(y.detach().max(), {11}));
    EXPECT_TRUE(holds(torch::autograd::grad({y}, {coefficients}, {y.detach()})[0], {37, 63}));
  }
}

TEST_P(HugeTensor, ExponentialsOfMoreThan2To31Elements) {
  if (!has_gigabytes(32)) {
    return;
  }
  // Its square is 0.
  const at::Tensor a =
      vector({1, -1, 1, -1}).view({1, 2, 2}).repeat({(int64_t{1} << 29) + 77, 1, 1});
  a[-1].mul_(3);
  const at::Tensor y = aten_ops::matrix_exp(a.requires_grad_());
  const at::Tensor result = y.detach();
  EXPECT_TRUE(holds(result[0], {2, -1, 1, 0}));
  EXPECT_TRUE(holds(result[-1], {4, -3, 3, -2}));
  EXPECT_TRUE(holds(result.max(), {4}));
  const at::Tensor of_a = gradient(y, a, result);
  for (const int64_t end : {0, -1}) {
    EXPECT_TRUE(
        is_near(of_a[end], reference::matrix_exp_frechet(a.detach()[end].t(), result[end])));
  }
}

// More than 2^31 outputs, from each strategy, and a sum of more than 2^31 terms.
TEST_P(HugeTensor, ProductsOfMoreThan2To31Elements) {
  if (!has_gigabytes(64)) {
    return;
  }
  const auto ends_of = [](const at::Tensor& tensor, int64_t dim) {
    const int64_t size = tensor.size(dim);
    return tensor.index_select(dim, indices({0, size / 2, size - 1}));
  };
  const auto repeated = [](const Shape& shape) {
    return random({1, shape[1], shape[2]}, 20)
        .repeat({shape[0], 1, 1})
        .add_(random({shape[0], 1, 1}));
  };
  for (const Shape& size :
       {Shape{1, 47000, 14, 47000}, {1, 47000, 2, 47000}, {8500000, 16, 8, 16}}) {
    const at::Tensor a = repeated({size[0], size[1], size[2]});
    const at::Tensor b = repeated({size[0], size[2], size[3]});
    const auto corners = [&](const at::Tensor& out) {
      return ends_of(ends_of(ends_of(out, 1), 2), 0);
    };
    const at::Tensor rows = ends_of(ends_of(a, 0), 1);
    const at::Tensor columns = ends_of(ends_of(b, 0), 2);
    const at::Tensor out = log_matmul(a, b);
    EXPECT_TRUE(matches(corners(out), reference::log_matmul(rows, columns)));
    EXPECT_FALSE(out.max().isnan().item<bool>());
    EXPECT_TRUE(corners(std::get<1>(max_matmul(a, b)))
                    .cpu()
                    .equal(reference::max_matmul(rows, columns).second));
  }

  constexpr int64_t kLength = (int64_t{1} << 31) + 77;
  const at::Tensor x = full({kLength}, 0);
  x[kLength - 1] = 10.5;
  const at::Tensor total =
      vector({0}).cpu().to(at::kDouble).add(std::log(std::exp(21.0) + (kLength - 1)));
  EXPECT_TRUE(matches(log_matmul(x, x).view(1), {total, 2e-6 * total}));
  EXPECT_EQ(std::get<1>(max_matmul(x, x)).item<int64_t>(), kLength - 1);
}

TEST_P(HugeTensor, GradientsOfProductsOfMoreThan2To31Elements) {
  if (!has_gigabytes(64)) {
    return;
  }
  for (const Shape& size : {Shape{1, 47000, 14, 47000}, {8500000, 16, 4, 16}}) {
    const std::array operands{leaf(random({size[0], size[1], size[2]}, 3)),
                              leaf(random({size[0], size[2], size[3]}, 3))};
    for (const bool is_max : {false, true}) {
      const auto& [a, b] = operands;
      const at::Tensor y = is_max ? std::get<0>(max_matmul(a, b)) : log_matmul(a, b);
      const auto actual = gradients(y, operands, y.detach());
      const auto expected =
          is_max ? reference::max_matmul_backward : reference::log_matmul_backward;
      for (const int64_t end : {0, -1}) {
        const auto row = [&](const at::Tensor& x) { return x.detach()[end].narrow(0, end, 1); };
        const auto column = [&](const at::Tensor& x) {
          return x.detach()[end].narrow(1, end, 1).contiguous();
        };
        EXPECT_TRUE(matches(row(actual[0]), expected(row(y), row(a), b[end])[0]));
        EXPECT_TRUE(matches(column(actual[1]), expected(column(y), a[end], column(b))[1]));
      }
    }
  }
}

TEST_P(HugeTensor, ChainsOfMoreThan2To31Elements) {
  if (!has_gigabytes(72)) {
    return;
  }
  constexpr int64_t kSequences = (1 << 21) + 77;
  const Chain chain{random({64, 16}).expand({kSequences, 64, 16}), random({16, 16}),
                    random({kSequences, 16}, 5)};
  const at::Tensor ends = indices({0, kSequences / 2, kSequences - 1});
  const auto expected = reference::recurse_chain(
      {chain.emissions.slice(0, 0, 3), chain.transitions, chain.start.index_select(0, ends)},
      full({3}, 1));
  EXPECT_TRUE(matches(chain.call(chain_marginals).index_select(0, ends), expected.marginals));
  EXPECT_TRUE(
      matches(chain.call(chain_log_partition).index_select(0, ends), expected.log_partition));
  EXPECT_TRUE(std::get<1>(chain.call(chain_viterbi))
                  .index_select(0, ends)
                  .cpu()
                  .equal(expected.best_paths));

  Chain differentiated = chain;
  differentiated.emissions = leaf(chain.emissions);
  const auto ends_of_gradient = [&](const at::Tensor& y) {
    return gradients(y, differentiated.emissions, full({kSequences}, 1))[0].index_select(0, ends);
  };
  EXPECT_TRUE(
      matches(ends_of_gradient(differentiated.call(chain_log_partition)), expected.gradients[0]));
  EXPECT_TRUE(matches(ends_of_gradient(std::get<0>(differentiated.call(chain_viterbi))),
                      expected.best_gradients[0]));
}

INSTANTIATE_OP_TESTS(HugeTensor, {at::kCPU, at::kCUDA}, {at::kBFloat16});

}  // namespace
}  // namespace aten_ops::test
