#include <ATen/ops/empty.h>
#include <gtest/gtest.h>

#include "native/combination/CombinationRoute.h"
#include "native/combination/cuda/CombinationPlan.h"

namespace aten_ops::native::cuda {
namespace {

CombinationPlan plan_for(const at::Tensor& input) {
  const at::Tensor output = at::empty(input.sizes(), input.options());
  CombinationPlan plan{};
  for_each_rows({per_element(output), per_element(input)}, 0,
                [&](const Rows& rows) { plan = plan_combination(rows, input.size(0)); });
  return plan;
}

TEST(CombinationPlan, UsesPacksWhenEverySliceIsAligned) {
  EXPECT_EQ(c10::str(plan_for(at::empty({9, 1028}))), "Packed groups=2 blocks=5");
  EXPECT_EQ(plan_for(at::empty({4, 1024}, at::kHalf)).outputs_per_warp, 4);
  EXPECT_EQ(plan_for(at::empty({5, 3, 32}).narrow(2, 4, 16)).access, Access::Packed);
}

TEST(CombinationPlan, ShiftsContiguousSlicesThatAreMisaligned) {
  EXPECT_EQ(plan_for(at::empty({5, 1023})).access, Access::Shifted);
  EXPECT_EQ(plan_for(at::empty({5, 32}).narrow(1, 1, 16)).access, Access::Shifted);
  EXPECT_EQ(plan_for(at::empty({5, 33}).narrow(1, 0, 16)).access, Access::Shifted);
}

TEST(CombinationPlan, UsesSingleElementsOtherwise) {
  EXPECT_EQ(plan_for(at::empty({5, 4, 33}).narrow(2, 0, 16)).access, Access::Strided);
  EXPECT_EQ(plan_for(at::empty({16, 8}).t()).access, Access::Strided);
}

TEST(InnerProductsPlan, PartsCoverTheSumAndStayShort) {
  constexpr DeviceLimits kLimits{
      .multiprocessors = 132, .shared_bytes_per_block = 0, .cluster_blocks = 1};
  for (const int64_t k : {int64_t{1}, int64_t{70001}, int64_t{1} << 33}) {
    const InnerProductsPlan plan = plan_inner_products({5, k, 9}, 2, true, kLimits);
    EXPECT_GE(plan.parts * plan.part_length, k);
    EXPECT_LT((plan.parts - 1) * plan.part_length, k);
    EXPECT_LE(plan.part_length / kWarpSize, 1024);
    EXPECT_GE(plan.blocks * kCombinationWarps, plan.parts * 2);
  }
}

TEST(CombinationRoute, LeavesTheUsualKernelOnlyForOddShapes) {
  using enum Route;
  const auto on_gpu = [](Route usual, const ProductShape& shape,
                         at::ScalarType dtype = at::kFloat) {
    return choose_route(usual, shape, dtype, at::kCUDA);
  };
  EXPECT_EQ(on_gpu(Slices, {24, 24, 1 << 20}), Slices);
  EXPECT_EQ(on_gpu(Slices, {24, 24, 1 << 20}, at::kHalf), Gemm);
  EXPECT_EQ(on_gpu(Slices, {1000, 16, 1 << 20}, at::kHalf), Slices);
  EXPECT_EQ(on_gpu(Slices, {1, 100000, 1 << 20}), Gemm);
  EXPECT_EQ(on_gpu(Slices, {1000, 1000, 1000}, at::kInt), Slices);
  EXPECT_EQ(on_gpu(InnerProducts, {16, 1 << 20, 16}), InnerProducts);
  EXPECT_EQ(on_gpu(InnerProducts, {128, 1 << 20, 128}), Gemm);
  EXPECT_EQ(choose_route(Slices, {1000, 1000, 1}, at::kFloat, at::kCPU), InnerProducts);
  EXPECT_EQ(choose_route(InnerProducts, {1000, 1, 1000}, at::kFloat, at::kCPU), Slices);
}

}  // namespace
}  // namespace aten_ops::native::cuda
