#include <gtest/gtest.h>

#include <fstream>
#include <mutex>
#include <regex>
#include <set>
#include <thread>

#include "native/core/Parallel.h"

namespace aten_ops::test {
namespace {

using native::parallel_for;

TEST(ParallelFor, CoversEachIndexOnceInLibtorchsThreads) {
  const int usual = at::get_num_threads();
  for (const int threads : {1, 3, 5, 2}) {
    at::set_num_threads(threads);
    // A new thread starts with the runtime's own number.
    std::jthread([&] {
      std::vector<int> visits(1000);
      std::set<std::thread::id> workers;
      std::mutex mutex;
      parallel_for(std::ssize(visits), 1, [&](int64_t begin, int64_t end) {
        const std::scoped_lock lock(mutex);
        workers.insert(std::this_thread::get_id());
        EXPECT_EQ(at::in_parallel_region(), threads > 1);
        std::for_each(visits.begin() + begin, visits.begin() + end, [](int& n) { ++n; });
      });
      EXPECT_EQ(std::ssize(workers), threads);
      EXPECT_EQ(visits, std::vector<int>(1000, 1));
    }).join();
  }
  at::set_num_threads(usual);
}

TEST(ParallelFor, HandsAnErrorToTheCaller) {
  const auto fail_at_the_end = [](int64_t /*begin*/, int64_t end) { TORCH_CHECK(end < 100); };
  EXPECT_THROW(parallel_for(100, 1, fail_at_the_end), c10::Error);
}

TEST(ParallelFor, TheProcessHasOneRuntime) {
  const std::regex runtime(R"(/lib(gomp|omp|iomp5)\b.*)");
  std::set<std::string> loaded;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (std::smatch name; std::regex_search(line, name, runtime)) {
      loaded.insert(name.str());
    }
  }
  EXPECT_EQ(loaded.size(), 1) << testing::PrintToString(loaded);
}

}  // namespace
}  // namespace aten_ops::test
