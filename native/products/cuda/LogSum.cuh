#pragma once

#include "native/products/cuda/Certify.cuh"
#include "native/products/cuda/Reduction.cuh"

// The direct method: one exponential a term, so it is exact whatever the spread of the scores.
namespace aten_ops::native::cuda {

// One output, as exp(shift) * sum. The shift is finite, as in ExpSum.
template <typename T>
class LogSum {
 public:
  using Record = T;
  static constexpr Sweep kSweep = Sweep::Previewing;

  template <size_t Count>
  static __device__ LogSum of(const std::array<T, Count>& terms) {
    LogSum all;
    const T max = fold_tree<Count>([&](int k) { return terms[k]; }, Max{});
    all.shift_ = ::fmin(Max{}(max, -kLargest<T>), kLargest<T>);
    all.sum_.total =
        fold_tree<Count>([&](int k) { return fast_exp(terms[k] - all.shift_); }, Plus{});
    return all;
  }

  __device__ void preview(T a, T b) { max_ = Max{}(max_, a + b); }

  __device__ void begin_slice() {
    // Each move of the shift rounds the sum. Moving only in large steps makes the older roundings
    // fade, so that rising scores do not pile them up.
    constexpr T kSlack = 4;
    move_shift(max_ - shift_ > kSlack ? ::fmin(max_, kLargest<T>) : shift_);
  }

  // The slice's sum gathers in the compensation, which saves a register.
  __device__ void add(T a, T b, int64_t /*k*/) { sum_.excess -= fast_exp((a + b) - shift_); }
  __device__ void end_slice() { sum_.add(0); }

  __device__ void merge(const LogSum& other) {
    move_shift(Max{}(shift_, other.shift_));
    sum_.total += other.sum_.total * fast_exp(other.shift_ - shift_);
  }

  __device__ T result() const { return shift_ + fast_log(sum_.total); }

  // See Certificate.h.
  __device__ T record(T result) const {
    return result == -kInfinity<T> ? T(0) : -sum_.total * fast_exp(shift_ - result);
  }

 private:
  __device__ void move_shift(T shift) {
    sum_.scale(fast_exp(shift_ - shift));
    shift_ = shift;
  }

  T max_ = -kLargest<T>;
  T shift_ = -kLargest<T>;
  CompensatedSum<T> sum_;
};

template <typename scalar_t>
using LogReduction = ForwardReduction<scalar_t, LogSum>;

// One term's share of the gradient. a + b comes first, as in the forward pass.
template <typename T>
__device__ T direct_gradient(T a, T b, const DirectWeight<T>& weight) {
  return weight.coefficient * fast_exp((a + b) - weight.shift);
}

// The gradient of a at (i, k) sums over the outputs (i, j).
template <typename opmath_t>
struct LogGradientReduction {
  using T = opmath_t;

  struct State {
    static constexpr Sweep kSweep = Sweep::Sparse;

    T a = 0;
    CompensatedSum<T> sum;

    __device__ void preview(const DirectWeight<T>& /*weight*/, T /*b*/) {}
    __device__ void begin_slice() {}
    __device__ void add(const DirectWeight<T>& weight, T b, int64_t /*j*/) {
      sum.excess -= direct_gradient(a, b, weight);
    }
    __device__ void end_slice() { sum.add(0); }
    __device__ void merge(const State& other) { sum.total += other.sum.total; }
  };

  Product product;

  static constexpr ProductShape shape(const ProductShape& shape) { return shape.of_gradient(); }
  constexpr MatrixStrides left_strides() const { return product.strides[kRecord]; }
  constexpr MatrixStrides right_strides() const { return product.strides[kB].transposed(); }
  constexpr MatrixStrides out_strides() const { return product.strides[kGradA]; }

  template <int Rows, bool IsReadOnce = false>
  __device__ auto left(const PatchPlace& place) const {
    const auto records = load<Rows, kPatch, IsReadOnce>(kRecord, place, 0);
    const auto grads = load<Rows, kPatch, IsReadOnce>(kGrad, place, 0);
    const auto outs = load<Rows, kPatch, IsReadOnce>(kOut, place, 0);
    return make_patch<Rows, kPatch>(
        [&](int i, int j) { return direct_weight(grads[i][j], outs[i][j], records[i][j]); });
  }

  template <int Columns, bool IsReadOnce = false>
  __device__ auto right(const PatchPlace& place) const {
    return transposed(load<Columns, kPatch, IsReadOnce>(kB, place.transposed(), -kInfinity<T>));
  }

  template <int Rows, int Columns>
  __device__ auto start(const PatchPlace& place) const {
    const auto a = load<Rows, Columns>(kA, place, -kInfinity<T>);
    return make_patch<Rows, Columns>([&](int i, int k) { return State{a[i][k], {}}; });
  }

  template <int Rows, int Columns>
  __device__ Entries pending(const PatchPlace& /*place*/) const {
    return {};
  }

  template <size_t Rows, size_t Columns>
  __device__ void finish(const PatchPlace& place, const Patch<State, Rows, Columns>& states,
                         Entries /*entries*/, bool is_marked) const {
    const auto certified =
        is_marked ? load<Rows, Columns>(kGradA, place, 0) : Patch<T, Rows, Columns>{};
    store_patch(product.matrix<T>(kGradA), place, make_patch<Rows, Columns>([&](int i, int k) {
                  return certified[i][k] + states[i][k].sum.total;
                }));
  }

  template <int Rows, int Columns, bool IsReadOnce = false>
  __device__ Patch<T, Rows, Columns> load(ProductOperand operand, const PatchPlace& place,
                                          T outside) const {
    return load_patch<Rows, Columns, IsReadOnce>(product.matrix<T>(operand), place, outside);
  }
};

}  // namespace aten_ops::native::cuda
