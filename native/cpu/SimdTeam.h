#pragma once

#include "native/core/Team.h"
#include "native/cpu/Vec.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// A team of one thread, for the stages of core/Team.h. The turns of its loops are
// independent, so the compiler may vectorise them.
struct SimdTeam : SerialTeam {
  template <typename Body>
  void for_each(int64_t count, const Body& body) const {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      body(i);
    }
  }

  // It lasts until the thread's next call.
  double* scratch(int64_t count) const { return thread_scratch<double>(count); }

  void prefetch(const double* first, int64_t count) const {
    constexpr int64_t kPerLine = 8;
    for (int64_t i = 0; i < count; i += kPerLine) {
      __builtin_prefetch(first + i);
    }
  }

  // Visits [begin, end), and some of it twice, which takes less time than a scalar remainder.
  template <typename Body>
  void cover(int64_t begin, int64_t end, const Body& body) const {
    constexpr int64_t kVector = 8;
    while (begin < end) {
      const int64_t count = end - begin < kVector ? end - begin : (end - begin) / kVector * kVector;
      for_each(count, [&](int64_t i) { body(begin + i); });
      begin = begin + count == end ? end : end - kVector;
    }
  }

  template <typename T = double, typename Term>
  T max(int64_t count, const Term& term) const {
    T top = -kInfinity<T>;
#ifndef __clang__  // whose reduction starts at the least finite number, and so never gives -inf
#pragma omp simd reduction(max : top)
#endif
    for (int64_t i = 0; i < count; ++i) {
      const T each = term(i);
      top = each > top ? each : top;
    }
    return top;
  }

  template <typename Term>
  auto sum(int64_t count, const Term& term) const {
    using Sum = decltype(term(0));
    if constexpr (std::is_arithmetic_v<Sum>) {
      Sum total = 0;
#pragma omp simd reduction(+ : total)
      for (int64_t i = 0; i < count; ++i) {
        total += term(i);
      }
      return total;
    } else if constexpr (std::is_same_v<Sum, Jet<0>>) {
      return Sum{{sum(count, [&](int64_t i) { return term(i).value(); })}};
    } else {
      return SerialTeam::sum(count, term);
    }
  }
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
