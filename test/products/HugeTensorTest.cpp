#include "aten_ops/products.h"
#include "test/products/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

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

}  // namespace
}  // namespace aten_ops::test
