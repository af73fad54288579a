#pragma once

#include "native/core/Arithmetic.h"
#include "native/cpu/Vec.h"

// Runs of elements, on their way to and from a contiguous buffer in the type of their sums.
namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// Complex numbers are multiplied as pairs of real ones, which is four times as fast as at::vec.
template <typename scalar_t>
using RealOf = typename c10::scalar_value_type<SumOf<scalar_t>>::type;

template <typename scalar_t>
inline constexpr int64_t kParts = c10::is_complex<scalar_t>::value ? 2 : 1;

template <typename scalar_t>
inline constexpr bool kNeedsConversion = !std::is_same_v<scalar_t, SumOf<scalar_t>>;

template <typename From, typename To>
[[gnu::flatten]] void convert_run(const From* __restrict source, int64_t source_stride,
                                  To* __restrict target, int64_t target_stride, int64_t count) {
  int64_t i = 0;
  if (source_stride == 1 && target_stride == 1) {
    if constexpr (c10::is_reduced_floating_point_v<From> || c10::is_reduced_floating_point_v<To>) {
      for (; i + kLanes<float> <= count; i += kLanes<float>) {
        store_narrowed(target + i, load_widened(source + i));
      }
    }
    for (; i < count; ++i) {
      target[i] = static_cast<To>(source[i]);
    }
  }
  for (; i < count; ++i) {
    target[i * target_stride] = static_cast<To>(source[i * source_stride]);
  }
}

template <typename T>
c10::complex<T> times_i(const c10::complex<T>& value) {
  return {-value.imag(), value.real()};
}

// Calls body(0) ... body(Count - 1) with constants, so that arrays of vectors stay in registers.
template <int Count, typename Body>
C10_ALWAYS_INLINE void unrolled(const Body& body) {
  [&]<int... I>(std::integer_sequence<int, I...> /*indices*/) {
    (body(std::integral_constant<int, I>()), ...);
  }(std::make_integer_sequence<int, Count>());
}

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
