#pragma once

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// While it lives, this thread treats denormal numbers as zero. Many processors take a hundred times
// as long over them, and the certificate already counts them as lost.
class [[maybe_unused]] FlushDenormals {
#ifdef __SSE__
 public:
  FlushDenormals() { _mm_setcsr(previous_ | kFlushResultsAndOperands); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals() { _mm_setcsr(previous_); }

 private:
  static constexpr unsigned kFlushResultsAndOperands = 0x8040;
  unsigned previous_ = _mm_getcsr();
#endif
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
