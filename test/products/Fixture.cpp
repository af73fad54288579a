#include "test/products/Fixture.h"

#include <cmath>

#include "aten_ops/products.h"
#include "test/support/Derivatives.h"
#include "test/support/Inputs.h"

namespace aten_ops::test {

using native::cuda::kProductStrategies;

std::vector<HardCase> hard_cases() {
  const double log2 = std::log(2.0);
  return {{{0, -20}, {-20, 0}, log2 - 20, {0.5, 0.5}},
          {{0, -90}, {-90, 0}, log2 - 90, {0.5, 0.5}},
          {{0, -104}, {-104, 0}, log2 - 104, {0.5, 0.5}},
          {{0, -768}, {-768, 0}, log2 - 768, {0.5, 0.5}},
          {{0, -110}, {-kInf, 0}, -110, {0, 1}},
          {{0, -110}, {-1e4, 0}, -110, {0, 1}},
          {{0, -110}, {-1e9, 0}, -110, {0, 1}},
          {{-kInf, -kInf}, {0, 0}, -kInf, {0, 0}},
          {{-1e9, -1e9}, {0, 0}, log2 - 1e9, {0.5, 0.5}},
          {{-3e9}, {0}, -3e9, {1}}};
}

std::vector<std::pair<Shape, Shape>> broadcasting_shapes() {
  return {{{2, 1, 3, 4}, {5, 4, 2}},         {{3, 4}, {2, 3, 4, 5}},     {{7, 9, 20}, {20, 12}},
          {{20, 70}, {30, 70, 1}},           {{30, 1, 70}, {1, 70, 20}}, {{12, 70}, {3, 70, 13}},
          {{2, 1, 3, 5, 66}, {4, 3, 66, 6}}, {{1, 1, 5, 6}, {6, 7}}};
}

void ProductTest::under_each_product_plan(const std::function<void()>& body) {
  body();
  if (!is_cuda()) {
    return;
  }
  for (const auto strategy : kProductStrategies) {
    for (const int multiprocessors : kMultiprocessors) {
      SCOPED_TRACE(c10::str("forcing ", strategy, " on ", multiprocessors, " multiprocessors"));
      const native::cuda::ForcedProductPlanner forced([&](const auto& problem, auto limits) {
        limits.multiprocessors = multiprocessors;
        if (!can_run(strategy, problem, limits)) {
          return plan_products(problem, limits);
        }
        strategies_run_.insert(strategy);
        return native::cuda::ProductPlan{strategy, limits};
      });
      body();
    }
  }
}

void ProductTest::expect_all_product_strategies_ran() const {
  EXPECT_EQ(strategies_run_.size(), is_cuda() ? kProductStrategies.size() : 0);
}

void ProductTest::check_log_matmul(const at::Tensor& a, const at::Tensor& b) {
  SCOPED_TRACE(c10::str("a: ", describe(a), "; b: ", describe(b)));
  const Expected expected = reference::log_matmul(a, b);
  under_each_product_plan([&] {
    EXPECT_TRUE(matches(log_matmul(a, b), expected));
    EXPECT_TRUE(matches(log_matmul(a.detach().requires_grad_(), b).detach(), expected));
  });
}

void ProductTest::check_log_gradients(const at::Tensor& grad, const at::Tensor& a,
                                      const at::Tensor& b) {
  check_gradients(log_matmul, grad, a, b, reference::log_matmul_backward(grad, a, b));
}

void ProductTest::check_gradients(const Operator& op, const at::Tensor& grad, const at::Tensor& a,
                                  const at::Tensor& b, const std::array<Expected, 2>& expected) {
  SCOPED_TRACE(c10::str("a: ", describe(a), "; b: ", describe(b), "; grad: ", describe(grad)));
  under_each_product_plan([&] {
    const auto [of_a, of_b] = gradients(op, grad, a, b);
    EXPECT_TRUE(matches(of_a, expected[0]));
    EXPECT_TRUE(matches(of_b, expected[1]));
  });
}

ProductTest::Pair ProductTest::gradients(const Operator& op, const at::Tensor& grad,
                                         const at::Tensor& a, const at::Tensor& b) {
  const std::vector leaves{leaf(a), leaf(b)};
  const auto results = test::gradients(op(leaves[0], leaves[1]), leaves, grad);
  return {results[0], results[1]};
}

at::Tensor ProductTest::random_gradient(const at::Tensor& a, const at::Tensor& b) {
  return random(log_matmul(a.to(at::kMeta), b.to(at::kMeta)).sizes());
}

void ProductTest::for_each_layout(
    const at::Tensor& a, const at::Tensor& b,
    const std::function<void(const at::Tensor&, const at::Tensor&)>& body) {
  std::vector<at::Tensor> as = layouts_of(a);
  std::vector<at::Tensor> bs = layouts_of(b);
  as.push_back(a.mT().contiguous().mT());
  bs.push_back(b.mT().contiguous().mT());
  for (size_t i = 0; i < as.size(); ++i) {
    for (const size_t j : {i, (i + 1) % bs.size()}) {
      SCOPED_TRACE(c10::str("a: ", describe(as[i]), "; b: ", describe(bs[j])));
      body(as[i], bs[j]);
    }
  }
}

bool ProductTest::can_hold(const HardCase& hard) {
  return vector(hard.a).cpu().to(at::kDouble)[0].item<double>() == hard.a[0];
}

ProductTest::Planted ProductTest::plant(const HardCase& hard, const Size& size) {
  const Planted planted{random({size.m, size.k}, 3), random({size.k, size.n}, 3), size.m - 2,
                        size.n / 2};
  const int64_t length = std::ssize(hard.a);
  planted.a[planted.row].fill_(-kInf).narrow(0, -length, length).copy_(vector(hard.a));
  planted.b.select(1, planted.column).fill_(-kInf).narrow(0, -length, length).copy_(vector(hard.b));
  return planted;
}

ProductTest::Pair ProductTest::with_special_values(const Size& size) {
  const at::Tensor a = random({size.m, size.k});
  const at::Tensor b = random({size.k, size.n});
  const int64_t last = size.k - 1;
  a[0] = -kInf;
  a[1][0] = kInf;
  a[2][last] = kInf;
  a[3][1] = kNaN;
  a[4].narrow(0, 0, last) = -kInf;
  b[0][0] = -kInf;
  b[1][1] = kInf;
  b[last][2] = kNaN;
  return {a, b};
}

}  // namespace aten_ops::test
