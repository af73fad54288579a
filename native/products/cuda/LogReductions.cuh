#pragma once

#include "native/products/LogSum.h"
#include "native/products/cuda/Certify.cuh"
#include "native/products/cuda/Reduction.cuh"

// The direct method of log_matmul and of its gradient, in the form that Reduction.cuh describes.
namespace aten_ops::native::cuda {

template <typename T>
class LogState {
 public:
  using Record = T;
  static constexpr MainLoop kMainLoop = MainLoop::MaxThenSum;

  template <size_t Count>
  static __device__ LogState of(const std::array<T, Count>& terms) {
    LogState all;
    LogSum<T>& output = all.output_;
    const T max = fold_tree<Count>([&](int k) { return terms[k]; }, Max{});
    output.shift = ExpSum<T>::shift_for(Max{}(max, -kLargest<T>));
    output.sum.total =
        fold_tree<Count>([&](int k) { return output.exponential(terms[k]); }, Plus{});
    return all;
  }

  __device__ void preview(T a, T b) { max_ = Max{}(max_, a + b); }
  __device__ void begin_slice() { output_.move_shift(output_.next_shift(max_)); }
  // The slice's sum gathers in the compensation, which saves a register.
  __device__ void add(T a, T b, int64_t /*k*/) { output_.sum.excess -= output_.exponential(a + b); }
  __device__ void end_slice() { output_.sum.add(0); }

  __device__ void merge(const LogState& other) {
    output_.move_shift(Max{}(output_.shift, other.output_.shift));
    output_.sum.total += other.output_.sum.total * output_.exponential(other.output_.shift);
  }

  __device__ T result() const { return output_.shift + fast_log(output_.sum.total); }
  __device__ T record(T result) const { return record_of(output_.total(), result); }

 private:
  T max_ = -kLargest<T>;
  LogSum<T> output_;
};

template <typename scalar_t>
using LogReduction = ForwardReduction<scalar_t, LogState>;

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
    static constexpr MainLoop kMainLoop = MainLoop::Sparse;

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
  __device__ PatchMask pending(const PatchPlace& /*place*/) const {
    return {};
  }

  template <size_t Rows, size_t Columns>
  __device__ void finish(const PatchPlace& place, const Patch<State, Rows, Columns>& states,
                         PatchMask /*entries*/, bool is_redo) const {
    const auto certified =
        is_redo ? load<Rows, Columns>(kGradA, place, 0) : Patch<T, Rows, Columns>{};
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
