#pragma once

#include "dispatch/Types.h"
#include "native/cuda/rows/LaunchRows.cuh"
#include "native/losses/Logits.h"

namespace aten_ops::native::cuda {

template <template <typename, typename, bool, int> class Op>
void launch_on_logits(const char* name, const char* bulky_name, const Rows& rows,
                      const LogitsCall& call) {
  dispatch_floating(rows.dtypes[kLogits], [&]<typename scalar_t>() {
    const Logits<StaticDtype<scalar_t>> logits(rows, call);
    dispatch_flag(logits.is_bulky(), [&]<bool IsBulky>() {
      launch_rows(IsBulky ? bulky_name : name, rows,
                  Op<Opmath<scalar_t>, StaticDtype<scalar_t>, IsBulky, 1>(logits));
    });
  });
}

}  // namespace aten_ops::native::cuda
