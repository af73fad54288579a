#include "native/core/Parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "native/core/IntMath.h"

// The interface of GCC's OpenMP runtime, which those of LLVM and Intel have too.
extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming)
void GOMP_parallel(void (*function)(void*), void* argument, unsigned threads, unsigned flags);
int omp_get_num_threads();
int omp_get_thread_num();
}

namespace aten_ops::native {
namespace {

struct SharedLoop {
  int64_t count;
  int64_t most_ranges;
  c10::function_ref<void(int64_t, int64_t)> body;
  std::atomic<bool> has_failed = false;
  std::exception_ptr first_error = nullptr;

  void run_own_range() {
    const int64_t length = ceil_div(count, std::min<int64_t>(most_ranges, omp_get_num_threads()));
    const int64_t begin = omp_get_thread_num() * length;
    try {
      if (begin < count) {
        body(begin, std::min(begin + length, count));
      }
    } catch (...) {
      if (!has_failed.exchange(true)) {
        first_error = std::current_exception();
      }
    }
  }
};

}  // namespace

void parallel_for(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> body) {
  if (count <= 0) {
    return;
  }
  // This also hands the number of threads to the runtime, if the calling thread is new to it.
  const int64_t threads = at::get_num_threads();
  const int64_t ranges = std::min(threads, ceil_div(count, std::max<int64_t>(grain, 1)));
  if (ranges == 1 || at::in_parallel_region()) {
    body(0, count);
    return;
  }
  SharedLoop loop{count, ranges, body};
  // All threads are woken, as the runtime ends those that a smaller team leaves out.
  GOMP_parallel([](void* shared) { static_cast<SharedLoop*>(shared)->run_own_range(); }, &loop,
                /*threads=*/0, /*flags=*/0);
  if (loop.first_error) {
    std::rethrow_exception(loop.first_error);
  }
}

}  // namespace aten_ops::native
