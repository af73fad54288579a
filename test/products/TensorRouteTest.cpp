#include <ATen/ops/_make_dual.h>
#include <ATen/ops/linspace.h>
#include <torch/csrc/autograd/autograd.h>

#include "aten_ops/products.h"
#include "native/core/PlanLog.h"
#include "test/products/Fixture.h"
#include "test/support/Derivatives.h"

namespace aten_ops::test {
namespace {

using native::cuda::TensorRoute;

class LogMatmulRoute : public ProductTest {
 protected:
  // Runs `body` with a size for each route, under a plan that takes that route.
  static void for_each_route(const std::function<void(const Size&)>& body) {
    for (const auto& [route, size] : {std::pair{TensorRoute::Warpgroups, Size{1, 250, 131, 125}},
                                      {TensorRoute::Tall, {1, 530, 61, 66}},
                                      {TensorRoute::Tall, {1, 200, 20, 8}},
                                      {TensorRoute::Wide, {1, 37, 64, 301}},
                                      {TensorRoute::Deep, {1, 61, 2100, 35}}}) {
      SCOPED_TRACE(c10::str(route));
      under_route(route, [&, own = size] { body(own); });
    }
  }

  static void under_route(TensorRoute route, const std::function<void()>& body) {
    bool can_run = true;
    std::atomic<bool> has_run = false;
    const native::cuda::ForcedProductPlanner forced([&](const auto& /*problem*/, auto limits) {
      limits.multiprocessors = 2;
      can_run = route != TensorRoute::Warpgroups || limits.has_warpgroups();
      return native::cuda::ProductPlan{native::cuda::ProductStrategy::Tensor, limits};
    });
    const native::Forced<native::PlanListener> listener([&](const std::string& line) {
      has_run = has_run || line.ends_with(c10::str("-> ", route));
    });
    body();
    EXPECT_EQ(has_run, can_run);
  }

  static void check(const at::Tensor& a, const at::Tensor& b) {
    EXPECT_TRUE(matches(log_matmul(a, b), reference::log_matmul(a, b)));
  }
};

TEST_P(LogMatmulRoute, IsRightAtAnySpreadInABatch) {
  for_each_route([](const Size& size) {
    for (const double spread : {3, 25, 300}) {
      check(random({2, size.m, size.k}, spread), random({2, size.k, size.n}, spread));
    }
  });
}

TEST_P(LogMatmulRoute, IsRightInEachLayout) {
  for_each_route([](const Size& size) {
    const at::Tensor a = random({size.m, size.k}, 10);
    const at::Tensor b = random({size.k, size.n}, 10);
    const Expected expected = reference::log_matmul(a, b);
    for_each_layout(a, b, [&](const at::Tensor& x, const at::Tensor& y) {
      EXPECT_TRUE(matches(log_matmul(x, y), expected));
    });
  });
}

TEST_P(LogMatmulRoute, IsRightOnHardCasesSpecialValuesAndMasks) {
  for_each_route([](const Size& size) {
    for (const HardCase& hard : hard_cases()) {
      const Planted planted = plant(hard, size);
      check(planted.a, planted.b);
    }
    const auto [a, b] = with_special_values(size);
    check(a, b);
    const auto masked = [](const at::Tensor& x) { return x.where(x.triu().ne(0), -kInf); };
    check(masked(random({size.m, size.k})), masked(random({size.k, size.n})));
  });
}

TEST_P(LogMatmulRoute, LeavesARecordForBackward) {
  for_each_route([](const Size& size) {
    const at::Tensor a = random({size.m, size.k}, 20);
    const at::Tensor b = random({size.k, size.n}, 20);
    const at::Tensor grad = random({size.m, size.n});
    const auto expected = reference::log_matmul_backward(grad, a, b);
    const auto [of_a, of_b] = gradients(log_matmul, grad, a, b);
    EXPECT_TRUE(matches(of_a, expected[0]));
    EXPECT_TRUE(matches(of_b, expected[1]));
  });
}

TEST_P(LogMatmulRoute, KeepsItsBoundOnLongSums) {
  constexpr int64_t kDepth = 1 << 17;
  const auto ramp = [](double rise) {
    return at::linspace(-rise, 0, kDepth, at::kDouble).to(options());
  };
  for (const at::Tensor& row :
       {ramp(1), ramp(30), ramp(3000), full({kDepth}, -0.3).index_fill(0, indices({0}), 0),
        full({kDepth}, -20.2).index_fill(0, indices({0}), 0)}) {
    const Expected one = reference::log_matmul(row.view({1, kDepth}), full({kDepth, 1}, 0));
    for (const auto& [route, side] :
         {std::pair<TensorRoute, int64_t>{TensorRoute::Warpgroups, 256}, {TensorRoute::Deep, 64}}) {
      under_route(route, [&, n = side] {
        EXPECT_TRUE(matches(log_matmul(row.expand({n, kDepth}), full({}, 0).expand({kDepth, n})),
                            {one.values.expand({n, n}), one.bounds}));
      });
    }
  }
}

INSTANTIATE_OP_TESTS(LogMatmulRoute, {at::kCUDA}, {at::kFloat});

class LogMatmulTangent : public ProductTest {
 protected:
  void check(const at::Tensor& a, const at::Tensor& b, const at::Tensor& da, const at::Tensor& db) {
    const auto terms = [](const at::Tensor& x, const at::Tensor& y) {
      return x.cpu().to(at::kDouble).unsqueeze(-1) + y.cpu().to(at::kDouble).unsqueeze(-3);
    };
    const at::Tensor weights = terms(a, b).softmax(-2).nan_to_num(0);
    const Expected expected{(weights * terms(da, db)).sum(-2),
                            1e-4 * (weights * terms(da.abs(), db.abs())).sum(-2)};
    under_each_product_plan([&] {
      const auto level = torch::autograd::forward_ad::enter_dual_level();
      const auto index = static_cast<int64_t>(level);
      const at::Tensor out = log_matmul(at::_make_dual(a, da, index), at::_make_dual(b, db, index));
      EXPECT_TRUE(matches(out._fw_grad(level), expected));
      torch::autograd::forward_ad::exit_dual_level(level);
    });
  }
};

TEST_P(LogMatmulTangent, IsRightAtAnySpreadAndScale) {
  for (const double spread : {3, 25}) {
    for (const double scale : {1.0, 1e-25, 1e30}) {
      const at::Tensor a = random({2, 45, 70}, spread);
      const at::Tensor b = random({2, 70, 37}, spread);
      check(a, b, random(a.sizes()) * scale, random(b.sizes()) * scale);
    }
  }
}

TEST_P(LogMatmulTangent, IsRightWithMasksSharedOperandsAndZeros) {
  const auto masked = [](const at::Tensor& x) { return x.where(x.triu().ne(0), -kInf); };
  const at::Tensor a = masked(random({3, 40, 50}));
  const at::Tensor b = masked(random({50, 33}));
  check(a, b, random(a.sizes()), random(b.sizes()));
  check(b.mT(), a.mT(), random({33, 50}).tril(-20), full({3, 50, 40}, 0));
}

INSTANTIATE_OP_TESTS(LogMatmulTangent, {at::kCPU, at::kCUDA}, {at::kFloat, at::kDouble});

}  // namespace
}  // namespace aten_ops::test
