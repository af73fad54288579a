#pragma once

#include "native/products/cuda/ProductPlan.h"
#include "test/products/Reference.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {

struct Size {
  int64_t count;
  int64_t m;
  int64_t k;
  int64_t n;
};

// Around the patch, block, tile and slice sizes, with each dimension the long or the short one.
inline constexpr auto kSizes = std::to_array<Size>({
    {1, 1, 1, 1},     {70, 3, 5, 2},    {133, 4, 4, 4},   {3, 7, 7, 7},      {5, 8, 8, 12},
    {3, 13, 12, 9},   {9, 16, 16, 16},  {2, 64, 64, 64},  {2, 61, 33, 63},   {1, 33, 129, 17},
    {3, 1, 300, 130}, {3, 130, 300, 1}, {1, 52, 570, 50}, {1, 100, 52, 105}, {1, 600, 52, 52},
    {1, 5, 2, 700},   {1, 5, 17000, 3}, {1, 1, 17000, 5}, {1, 5, 17000, 1},  {2, 1, 17000, 1},
    {1, 17000, 5, 3}, {1, 17000, 1, 5}, {1, 17000, 5, 1}, {1, 1, 1, 17000},
});

// Pretended, so that those sizes get large tiles and whole sums, and small tiles and split sums.
inline constexpr std::array kMultiprocessors{1, 1 << 14};

// A size for each kernel, and each way to lay vectors on the CPU.
inline constexpr auto kPlantedSizes =
    std::to_array<Size>({{1, 6, 5, 7}, {1, 20, 4, 3}, {1, 6, 200, 20}, {1, 55, 56, 60}});

// Few outputs with sums of one part and of several, which on the CPU run along the vectors if the
// columns of b are dense.
inline constexpr auto kLongSizes = std::to_array<Size>({{1, 6, 301, 3}, {1, 6, 33001, 3}});

// A row times a column that other libraries get wrong.
struct HardCase {
  std::vector<double> a;
  std::vector<double> b;
  double out;
  std::vector<double> weights;
};

std::vector<HardCase> hard_cases();

// Pairs of shapes, in which a, b or both are shared.
std::vector<std::pair<Shape, Shape>> broadcasting_shapes();

// What the tests of log_matmul and max_matmul share.
class ProductTest : public OpTest {
 protected:
  using Pair = std::pair<at::Tensor, at::Tensor>;
  using Operator = std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>;

  struct Planted {
    at::Tensor a;
    at::Tensor b;
    int64_t row;
    int64_t column;
  };

  // Runs `body` under the plan that a product picks. On CUDA it also forces each strategy wherever
  // it applies, for each of kMultiprocessors.
  void under_each_product_plan(const std::function<void()>& body);
  void expect_all_product_strategies_ran() const;

  void check_log_matmul(const at::Tensor& a, const at::Tensor& b);
  void check_log_gradients(const at::Tensor& grad, const at::Tensor& a, const at::Tensor& b);
  void check_gradients(const Operator& op, const at::Tensor& grad, const at::Tensor& a,
                       const at::Tensor& b, const std::array<Expected, 2>& expected);

  static Pair gradients(const Operator& op, const at::Tensor& grad, const at::Tensor& a,
                        const at::Tensor& b);
  static at::Tensor random_gradient(const at::Tensor& a, const at::Tensor& b);

  // Each layout of a meets two of b.
  static void for_each_layout(
      const at::Tensor& a, const at::Tensor& b,
      const std::function<void(const at::Tensor&, const at::Tensor&)>& body);

  static bool can_hold(const HardCase& hard);
  // Random matrices in which one row and one column make up `hard`, at the end of k.
  static Planted plant(const HardCase& hard, const Size& size);
  // Random matrices with infinities and NaN in their first rows and columns.
  static Pair with_special_values(const Size& size);

 private:
  std::set<native::cuda::ProductStrategy> strategies_run_;
};

}  // namespace aten_ops::test
