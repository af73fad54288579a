#include <c10/cuda/CUDAGuard.h>

#include "native/products/cuda/Kernels.h"
#include "native/products/cuda/LaunchDirect.cuh"
#include "native/products/cuda/ShallowKernels.cuh"
#include "native/products/cuda/Small.cuh"

namespace aten_ops::native::cuda {
namespace {

// The greatest term, or the first NaN. Terms arrive in the order of k, so the lowest wins a tie.
template <typename T>
struct Best {
  using Record = int64_t;
  static constexpr MainLoop kMainLoop = MainLoop::BestPatch;

  T value = -kInfinity<T>;
  int64_t index = 0;

  static __device__ bool beats(T term, T best) { return !(term <= best) && !::isnan(best); }

  template <size_t Count>
  static __device__ Best of(const std::array<T, Count>& terms) {
    Best best;
    for_each_entry<1, Count>([&](int /*i*/, int k) { best.take(terms[k], k); });
    return best;
  }

  __device__ void take(T term, int64_t k) {
    if (beats(term, value)) {
      value = term;
      index = k;
    }
  }

  __device__ void preview(T /*a*/, T /*b*/) {}
  __device__ void begin_slice() {}
  __device__ void add(T a, T b, int64_t k) { take(a + b, k); }
  __device__ void end_slice() {}
  __device__ T result() const { return value; }
  __device__ int64_t record(T /*result*/) const { return index; }

  __device__ void merge(const Best& other) {
    if (beats(other.value, value) || (!beats(value, other.value) && other.index < index)) {
      *this = other;
    }
  }

  // The value alone. Its bits change only if the term beats it, provided that no term is -0.
  static __device__ T better(T best, T term) {
    if constexpr (sizeof(T) == 4) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(best) : "f"(term));
      return best;
    } else {
      return beats(term, best) ? term : best;
    }
  }

  static __device__ bool are_same(T x, T y) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    return reinterpret_bits<Bits>(x) == reinterpret_bits<Bits>(y);
  }
};

template <typename scalar_t>
using MaxReduction = ForwardReduction<scalar_t, Best>;

template <typename scalar_t, typename T = Opmath<scalar_t>>
__global__ void __launch_bounds__(max_small_threads(sizeof(T)))
    small_max_kernel(const __grid_constant__ DeviceProducts products,
                     const __grid_constant__ SmallGrid grid) {
  wait_for_previous_kernel();
  reduce_small<MaxReduction<scalar_t>>(products, grid, PatchMask{});
}

}  // namespace

void max_matmul(const MatrixProducts& products) {
  const c10::cuda::CUDAGuard guard(products.device);
  const ProductPlan plan = choose_product_plan("max_matmul", products, /*may_certify=*/false,
                                               device_limits(products.device));
  dispatch_floating(products.dtypes[kOut], [&]<typename scalar_t>() {
    if (plan.strategy == ProductStrategy::Shallow) {
      launch_shallow<MaxReduction<scalar_t>>(products);
    } else if (plan.strategy == ProductStrategy::Small) {
      launch_small<Opmath<scalar_t>>(small_max_kernel<scalar_t>, products, kForwardPlanes);
    } else {
      launch_direct<MaxReduction<scalar_t>>(products, plan.limits);
    }
  });
}

}  // namespace aten_ops::native::cuda
