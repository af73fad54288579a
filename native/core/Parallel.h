#pragma once

#include <ATen/Parallel.h>
#include <c10/util/FunctionRef.h>

namespace aten_ops::native {

// Calls body(begin, end) for ranges that cover [0, count), in libtorch's threads: one range for
// each, and about `grain` or more in each range. Inside another such call, there is one range.
//
// at::parallel_for is a pragma in a header. From it, clang makes calls of its own OpenMP runtime,
// whose threads are not libtorch's, and do not follow at::set_num_threads.
void parallel_for(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> body);

}  // namespace aten_ops::native
