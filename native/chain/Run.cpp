#include "native/chain/Run.h"

#include "dispatch/ProductsStubs.h"
#include "native/core/Gemm.h"
#include "native/core/IntMath.h"
#include "native/core/MatrixProducts.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_chain_stage_stub);
DEFINE_DISPATCH(aten_ops_chain_sweep_stub);
DEFINE_DISPATCH(aten_ops_chain_arc_stage_stub);
DEFINE_DISPATCH(aten_ops_chain_band_sweep_stub);
DEFINE_DISPATCH(aten_ops_chain_max_products_stub);
DEFINE_DISPATCH(aten_ops_chain_few_states_stub);
}  // namespace at::native

namespace aten_ops::native::chain {

void multiply_jets(const at::Tensor& out, const at::Tensor& left, const at::Tensor& right) {
  for (int64_t part = 0; part < out.size(0); ++part) {
    const at::Tensor sum = out[part];
    for (int64_t mine = 0; mine <= part; ++mine) {
      if ((mine & part) == mine) {
        batched_gemm(sum, left[mine], right[part ^ mine], /*accumulates=*/mine != 0);
      }
    }
  }
}

void multiply(MaxPlus /*semiring*/, const at::Tensor& out, const at::Tensor& left,
              const at::Tensor& right) {
  if (out.is_cuda()) {
    at::native::aten_ops_chain_max_products_stub(
        at::kCUDA, out.device(),
        MaxProducts{out.mutable_data_ptr<double>(), left.const_data_ptr<double>(),
                    right.const_data_ptr<double>(), out.size(1), out.size(2), out.size(3),
                    right.stride(1)});
    return;
  }
  const at::Tensor indices = out.new_empty(out.sizes(), at::kLong);
  for_each_products({out, left, right, indices}, left.size(-1), [](const MatrixProducts& products) {
    at::native::aten_ops_max_matmul_stub(products.device.type(), products);
  });
}

CountedRows counted_rows(const Operands& operands, const ChainPlan& plan) {
  const Chains& chains = operands.chains();
  const int64_t depth = rows_per_matrix(chains, operands.matrices());
  return {operands.matrices(), chains.steps, depth, ceil_div(depth, plan.count_chunk),
          plan.count_chunk};
}

}  // namespace aten_ops::native::chain
