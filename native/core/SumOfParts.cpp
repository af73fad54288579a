#include "native/core/SumOfParts.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/view_as_real.h>

#include "dispatch/CoreStubs.h"
#include "native/core/Rows.h"

namespace at::native {
DEFINE_DISPATCH(aten_ops_row_sum_stub);
}  // namespace at::native

namespace aten_ops::native {

void sum_of_parts(const at::Tensor& result, int64_t divisor,
                  c10::function_ref<void(AddParts)> produce) {
  const at::ScalarType dtype = at::toOpMathType(result.scalar_type());
  c10::SmallVector<at::Tensor, 1> stacks;
  bool is_in_place = false;
  produce([&](int64_t count) {
    // A first part that may well be the only one goes straight to the result.
    is_in_place = stacks.empty() && count == 1 && divisor == 1 && dtype == result.scalar_type();
    stacks.push_back(is_in_place
                         ? result.view({1, -1})
                         : at::empty({count, result.numel()}, result.options().dtype(dtype)));
    return stacks.back().mutable_data_ptr();
  });
  if (!is_in_place) {
    add_up(result, stacks.size() == 1 ? stacks[0] : at::cat(stacks), divisor);
  }
}

void add_up(const at::Tensor& result, const at::Tensor& parts, int64_t divisor) {
  if (result.is_complex()) {
    add_up(at::view_as_real(result), at::view_as_real(parts), divisor);
    return;
  }
  for_each_rows({per_row(result), per_element(parts)}, 0, [&](const Rows& rows) {
    at::native::aten_ops_row_sum_stub(rows.device.type(), rows, divisor);
  });
}

}  // namespace aten_ops::native
