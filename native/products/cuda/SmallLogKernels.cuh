#pragma once

#include "native/products/cuda/LogReductions.cuh"
#include "native/products/cuda/Small.cuh"

// log_matmul of small matrices in one kernel: the certified product, on the ordinary units, and
// then the direct method for whatever is left.
namespace aten_ops::native::cuda {

// Leaves the factors of a and b in planes 0 and 1, and their shifts beside them. Returns whether
// some factor in the block is so small that a term may underflow. The whole block calls this.
template <typename scalar_t, typename T>
__device__ bool stage_factors(const SmallThread<T>& thread) {
  const Role in_a = thread.role(kA);
  const Role in_b = thread.role(kB);
  const Plane<T> plane_a = thread.plane(0, kA);
  const Plane<T> plane_b = thread.plane(1, kB);
  const Patch<T> a = thread.template load_scores<scalar_t>(kA);
  const Patch<T> b = thread.template load_scores<scalar_t>(kB);
  if (in_a.exists) {
    plane_a.row(in_a.i, in_a.j, 0) = row_maxima(a);
  }
  if (in_b.exists) {
    plane_b.row(in_b.i, in_b.j, 0) = row_maxima(transposed(b));
  }
  __syncthreads();

  // The columns' shifts follow those of the rows.
  const int lines = thread.is_active ? thread.row_patches() + thread.column_patches() : 0;
  for (int line = thread.index; line < lines; line += thread.threads()) {
    const int column = line - thread.row_patches();
    const PatchRow<T>* maxima = column < 0 ? &plane_a.row(line, 0, 0) : &plane_b.row(0, column, 0);
    const int step = (column < 0 ? 1 : plane_b.pitch) * kSlotRows;
    auto shifts = PatchRow<T>::generate([](int /*i*/) { return -kLargest<T>; });
#pragma unroll 4
    for (int depth = 0; depth < thread.depth_patches(); ++depth) {
      const PatchRow<T> next = maxima[depth * step];
      shifts = PatchRow<T>::generate([&](int i) { return Max{}(shifts[i], next[i]); });
    }
    thread.row_shifts(line) = shifts;
  }
  __syncthreads();

  bool is_faint = false;
  const auto factor = [&](T score, T shift) {
    is_faint = is_faint || (score - shift < kSafeFloor<T> / 2 && score > -kInfinity<T>);
    // float32 certifies only sums whose leading differences are small enough to round harmlessly.
    return sizeof(T) == 4 ? fast_exp(score - shift) : exact_factor(score, shift);
  };
  if (in_a.exists) {
    const PatchRow<T> shifts = thread.row_shifts(in_a.i);
    thread.stage(0, kA, make_patch([&](int i, int k) { return factor(a[i][k], shifts[i]); }));
  }
  if (in_b.exists) {
    const PatchRow<T> shifts = thread.column_shifts(in_b.j);
    thread.stage(1, kB, make_patch([&](int k, int j) { return factor(b[k][j], shifts[j]); }));
  }
  return __syncthreads_or(is_faint) != 0;
}

// The sum of the matrix products left(0) right(0) + ... + left(count - 1) right(count - 1).
template <typename T, typename Left, typename Right>
__device__ Patch<T> multiply_patches(int count, const Left& left, const Right& right) {
  Patch<T> sums{};
#pragma unroll 1
  for (int step = 0; step < count; ++step) {
    const Patch<T> x = left(step);
    const Patch<T> y = right(step);
#pragma unroll
    for (int k = 0; k < kPatch; ++k) {
      for_each_entry([&](int i, int j) { sums[i][j] = ::fma(x[i][k], y[k][j], sums[i][j]); });
    }
  }
  return sums;
}

// The direct parts are not inlined, so that they take no registers from the product.
template <typename scalar_t>
__device__ __noinline__ void finish_directly(const DeviceProducts& products, const SmallGrid& grid,
                                             PatchMask pending) {
  reduce_small<LogReduction<scalar_t>>(products, grid, pending);
}

template <typename scalar_t, typename T = Opmath<scalar_t>>
__global__ void __launch_bounds__(sizeof(T) == 4 ? kMaxThreads : max_small_threads(sizeof(T)))
    small_log_kernel(const __grid_constant__ DeviceProducts products,
                     const __grid_constant__ SmallGrid grid, T least_sum) {
  const SmallThread<T> thread(products, grid);
  wait_for_previous_kernel();
  const bool may_underflow = stage_factors<scalar_t>(thread);

  PatchMask pending{0};
  if (const Role out = thread.role(kOut); out.exists) {
    const Plane<T> a = thread.plane(0, kA);
    const Plane<T> b = thread.plane(1, kB);
    const Patch<T> sums = multiply_patches<T>(
        thread.depth_patches(), [&](int k) { return a.load(out.i, k); },
        [&](int k) { return b.load(k, out.j); });
    if (sizeof(scalar_t) > 2 && thread.product.data[kRecord] != nullptr) {
      store_patch(thread.product.template matrix<T>(kRecord), out.place, sums);
    }
    const CertifiedPatch<T> result = certify(sums, out.place, PatchRow<T>(thread.row_shifts(out.i)),
                                             PatchRow<T>(thread.column_shifts(out.j)), least_sum,
                                             [&](int /*i*/, int /*j*/) { return !may_underflow; });
    store_patch(thread.product.template matrix<scalar_t>(kOut), out.place, result.out);
    pending = result.pending;
  }
  if (__syncthreads_or(pending.any()) != 0) {
    finish_directly<scalar_t>(products, grid, pending);
  }
}

// One of the two gradients, seen as that of a: for b, every matrix is transposed.
template <typename T, ProductOperand Operand>
class SmallGradient {
 public:
  static constexpr bool kIsA = Operand == kA;
  static constexpr ProductOperand kOther = kIsA ? kB : kA;

  explicit __device__ SmallGradient(const SmallThread<T>& thread)
      : thread_(thread),
        own_(thread.role(Operand)),
        target_(thread.product.template matrix<T>(kIsA ? kGradA : kGradB)) {}

  // Planes 0 and 1 hold the factors, and plane 2 the certified weights.
  __device__ void store_certified(const GradientScale<T>& scale) const {
    if (!is_wanted()) {
      return;
    }
    const Plane<T> other = thread_.plane(kIsA ? 1 : 0, kOther);
    const Patch<T> sums = multiply_patches<T>(
        steps(), [&](int step) { return weights(2, step); },
        [&](int step) { return transposed(scores(other, step)); });
    const Patch<T> factors = thread_.plane(kIsA ? 0 : 1, Operand).load(own_.i, own_.j);
    const Patch<T> own_sums = oriented(sums);
    store_patch(target_, own_.place, make_patch([&](int i, int j) {
                  return factors[i][j] * own_sums[i][j] * scale.after;
                }));
  }

  // Planes 1 and 2 hold the shifts and coefficients of the direct weights. The whole block calls
  // this, once it has finished with plane 0.
  __device__ void add_direct() const {
    thread_.stage(0, kOther, thread_.template load_scores<T>(kOther));
    __syncthreads();
    if (!is_wanted()) {
      return;
    }
    const Patch<T> own = oriented(thread_.template load_scores<T>(Operand));
    Patch<T> sums{};
#pragma unroll 1
    for (int step = 0; step < steps(); ++step) {
      const Patch<T> other = scores(thread_.plane(0, kOther), step);
      for_each_entry([&](int i, int j) {
        const DirectWeight<T> weight{weight_at(1, step, i, j), weight_at(2, step, i, j)};
        if (weight.coefficient != 0) {
#pragma unroll
          for (int k = 0; k < kPatch; ++k) {
            sums[i][k] += direct_gradient(own[i][k], other[k][j], weight);
          }
        }
      });
    }
    const Patch<T> certified = load_patch(target_, own_.place, T(0));
    const Patch<T> direct = oriented(sums);
    store_patch(target_, own_.place,
                make_patch([&](int i, int j) { return certified[i][j] + direct[i][j]; }));
  }

 private:
  __device__ bool is_wanted() const { return own_.exists && target_.data != nullptr; }
  __device__ int steps() const { return kIsA ? thread_.column_patches() : thread_.row_patches(); }

  static __device__ Patch<T> oriented(const Patch<T>& patch) {
    return kIsA ? patch : transposed(patch);
  }

  __device__ Patch<T> weights(int number, int step) const {
    const Plane<T> plane = thread_.plane(number, kOut);
    return oriented(kIsA ? plane.load(own_.i, step) : plane.load(step, own_.j));
  }

  __device__ T weight_at(int number, int step, int i, int j) const {
    const Plane<T> plane = thread_.plane(number, kOut);
    return kIsA ? plane.row(own_.i, step, i)[j] : plane.row(step, own_.j, j)[i];
  }

  __device__ Patch<T> scores(const Plane<T>& other, int step) const {
    return oriented(kIsA ? other.load(own_.j, step) : other.load(step, own_.i));
  }

  const SmallThread<T>& thread_;
  Role own_;
  Matrix<T> target_;
};

template <typename T>
__device__ Patch<T> load_per_output(const SmallThread<T>& thread, ProductOperand operand) {
  return load_patch(thread.product.template matrix<T>(operand), thread.role(kOut).place, T(0));
}

template <typename T>
__device__ __noinline__ void add_direct_gradients(const DeviceProducts& products,
                                                  const SmallGrid& grid) {
  const SmallThread<T> thread(products, grid);
  const Patch<T> grads = load_per_output(thread, kGrad);
  const Patch<T> records = load_per_output(thread, kRecord);
  __syncthreads();
  thread.stage(2, kOut, make_patch([&](int i, int j) {
                 return direct_weight(grads[i][j], T(0), records[i][j]).coefficient;
               }));
  thread.stage(1, kOut, load_per_output(thread, kOut));
  SmallGradient<T, kA>(thread).add_direct();
  __syncthreads();
  SmallGradient<T, kB>(thread).add_direct();
}

template <typename T>
__global__ void __launch_bounds__(max_small_threads(sizeof(T)))
    small_log_backward_kernel(const __grid_constant__ DeviceProducts products,
                              const __grid_constant__ SmallGrid grid) {
  const SmallThread<T> thread(products, grid);
  if (thread.is_active && thread.index == 0) {
    thread.exponent() = 0;
  }
  wait_for_previous_kernel();

  const Patch<T> grads = load_per_output(thread, kGrad);
  const Patch<T> records = load_per_output(thread, kRecord);
  __syncthreads();
  if (thread.role(kOut).exists) {
    atomicMax(&thread.exponent(), GradientScale<T>::exponent_of(largest_magnitude(grads)));
  }
  const bool has_direct = __syncthreads_or(any_is_direct(records)) != 0;
  const auto scale = GradientScale<T>::for_exponent(thread.is_active ? thread.exponent() : 0);
  thread.stage(2, kOut, make_patch([&](int i, int j) {
                 return certified_weight(grads[i][j], records[i][j], scale);
               }));
  stage_factors<T>(thread);
  SmallGradient<T, kA>(thread).store_certified(scale);
  SmallGradient<T, kB>(thread).store_certified(scale);
  if (has_direct) {
    add_direct_gradients<T>(products, grid);
  }
}

}  // namespace aten_ops::native::cuda
