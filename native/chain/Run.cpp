#include "native/chain/Run.h"

#include "native/core/Gemm.h"
#include "native/core/IntMath.h"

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

CountedRows counted_rows(const Operands& operands, const ChainPlan& plan) {
  const Chains& chains = operands.chains();
  const int64_t depth = rows_per_matrix(chains, operands.matrices());
  return {operands.matrices(), chains.steps, depth, ceil_div(depth, plan.count_chunk),
          plan.count_chunk};
}

}  // namespace aten_ops::native::chain
