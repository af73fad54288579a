#include <ATen/ops/empty.h>
#include <gtest/gtest.h>

#include "native/cuda/LinearCombinationPlan.h"

namespace aten_ops::native::cuda {
namespace {

CombinationPlan plan_for(const at::Tensor& input) {
  const at::Tensor output = at::empty(input.sizes(), input.options());
  CombinationPlan plan{};
  for_each_rows({per_element(output), per_element(input)}, 0,
                [&](const Rows& rows) { plan = plan_combination(rows); });
  return plan;
}

TEST(CombinationPlan, UsesPacksWhenEverySliceIsAligned) {
  EXPECT_EQ(c10::str(plan_for(at::empty({5, 1028}))), "width=4 blocks=3");
  EXPECT_EQ(plan_for(at::empty({5, 1024}, at::kHalf)).width, 8);
  EXPECT_EQ(plan_for(at::empty({5, 3, 32}).narrow(2, 4, 16)).width, 4);
}

TEST(CombinationPlan, UsesSingleElementsOtherwise) {
  EXPECT_EQ(plan_for(at::empty({5, 1023})).width, 1);
  EXPECT_EQ(plan_for(at::empty({5, 32}).narrow(1, 1, 16)).width, 1);
  EXPECT_EQ(plan_for(at::empty({5, 33}).narrow(1, 0, 16)).width, 1);
  EXPECT_EQ(plan_for(at::empty({5, 4, 33}).narrow(2, 0, 16)).width, 1);
  EXPECT_EQ(plan_for(at::empty({16, 8}).t()).width, 1);
}

}  // namespace
}  // namespace aten_ops::native::cuda
