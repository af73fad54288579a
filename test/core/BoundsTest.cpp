#include <ATen/ops/full.h>

#include "test/support/Bounds.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

bool accepts(at::ScalarType dtype, double actual, double expected, double bound) {
  return matches(at::full({1}, actual, dtype),
                 {at::full({1}, expected, at::kDouble), at::full({1}, bound, at::kDouble)});
}

TEST(Bounds, ScaleWithTheDtype) {
  EXPECT_TRUE(accepts(at::kFloat, 1 + 9e-6, 1, 1e-5));
  EXPECT_FALSE(accepts(at::kFloat, 1 + 11e-6, 1, 1e-5));
  EXPECT_TRUE(accepts(at::kDouble, 1 + 1e-14, 1, 1e-5));
  EXPECT_FALSE(accepts(at::kDouble, 1 + 1e-13, 1, 1e-5));
  EXPECT_TRUE(accepts(at::kBFloat16, 1, 1.003, 1e-5));
  EXPECT_FALSE(accepts(at::kBFloat16, 1, 1.005, 1e-5));
}

TEST(Bounds, SpecialValuesMustMatch) {
  EXPECT_TRUE(accepts(at::kFloat, kNaN, kNaN, kNaN));
  EXPECT_TRUE(accepts(at::kFloat, -kInf, -kInf, kInf));
  EXPECT_FALSE(accepts(at::kFloat, kNaN, 1, 1));
  EXPECT_FALSE(accepts(at::kFloat, 1, kNaN, kNaN));
  EXPECT_FALSE(accepts(at::kFloat, -1e38, -kInf, kInf));
}

}  // namespace
}  // namespace aten_ops::test
