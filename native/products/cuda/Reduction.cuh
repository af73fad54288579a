#pragma once

#include "native/products/cuda/DeviceProducts.cuh"
#include "native/products/cuda/Patch.cuh"

// The direct kernels compute, for each output (i, j), a reduction over k of left(i, k) with
// right(k, j). A Reduction is built from one Product. It works on patches, and has:
//
//   shape(product_shape)               its own m, k and n
//   left_strides(), right_strides(), out_strides()   so that adjacent threads follow memory
//   left<Rows>(place), right<Columns>(place)         patches, padded with terms that add nothing;
//                                      a second argument, IsReadOnce, is a hint to the cache
//   start<Rows, Columns>(place)        the States
//   pending<Rows, Columns>(place)      the outputs in a flagged block that still need computing
//   finish(place, states, entries, is_redo)
//
// A State takes terms in slices: preview(left, right) for each, begin_slice(), add(left, right, k)
// for each, and end_slice(). merge(other) adds another State's terms. kMainLoop says how the Tiled
// kernel is to feed it.
namespace aten_ops::native::cuda {

enum class MainLoop : uint8_t {
  MaxThenSum,  // preview finds a slice's maximum, and then add its sum
  BestPatch,   // finds the patch of terms that holds the maximum, and then the term in it
  Sparse,      // skips the terms whose weight is zero
};

// The forward passes, whose terms are a[i, k] + b[k, j]. Their State is the semiring's sum. It also
// has of(terms), which starts and ends a short sum at once, result(), and record(result).
template <typename scalar_t, template <typename> typename Semiring>
struct ForwardReduction {
  using Scalar = scalar_t;
  using T = Opmath<scalar_t>;
  using State = Semiring<T>;
  using Record = typename State::Record;

  Product product;

  static constexpr ProductShape shape(const ProductShape& shape) { return shape; }
  constexpr MatrixStrides left_strides() const { return product.strides[kA]; }
  constexpr MatrixStrides right_strides() const { return product.strides[kB]; }
  constexpr MatrixStrides out_strides() const { return product.strides[kOut]; }

  template <int Rows, bool IsReadOnce = false>
  __device__ auto left(const PatchPlace& place) const {
    return load_patch<Rows, kPatch, IsReadOnce>(product.matrix<scalar_t>(kA), place, -kInfinity<T>);
  }

  template <int Columns, bool IsReadOnce = false>
  __device__ auto right(const PatchPlace& place) const {
    return load_patch<kPatch, Columns, IsReadOnce>(product.matrix<scalar_t>(kB), place,
                                                   -kInfinity<T>);
  }

  template <int Rows, int Columns>
  __device__ Patch<State, Rows, Columns> start(const PatchPlace& /*place*/) const {
    return {};
  }

  template <int Rows, int Columns>
  __device__ PatchMask pending(const PatchPlace& place) const {
    const auto out = load_patch<Rows, Columns>(product.matrix<scalar_t>(kOut), place, T(0));
    return PatchMask::where<Rows, Columns>([&](int i, int j) { return ::isnan(out[i][j]); });
  }

  template <size_t Rows, size_t Columns>
  __device__ void finish(const PatchPlace& place, const Patch<State, Rows, Columns>& states,
                         PatchMask entries, bool /*is_redo*/) const {
    const auto out = make_patch<Rows, Columns>([&](int i, int j) { return states[i][j].result(); });
    store_patch(product.matrix<scalar_t>(kOut), place, out, entries);
    if (product.data[kRecord] != nullptr) {
      store_patch(
          product.matrix<Record>(kRecord), place,
          make_patch<Rows, Columns>([&](int i, int j) { return states[i][j].record(out[i][j]); }),
          entries);
    }
  }
};

// What a launch of a direct kernel covers.
template <typename State>
struct DirectWork {
  DeviceProducts products;
  RedoFlags redo_flags;
  ProductShape shape;  // of the reduction
  IndexDigit parts;
  int64_t part_depth;
  State* partials;  // by part, item, row and column; null if there is one part

  __device__ int64_t part_end(int64_t part) const {
    return std::min((part + 1) * part_depth, shape.k);
  }

  __device__ bool is_in_play(int64_t item, const PatchPlace& place) const {
    return item < products.count && !place.is_empty() &&
           (!redo_flags.exist() || redo_flags.at(item, place.row, place.column) != 0);
  }

  template <int Rows, int Columns, typename Reduction>
  __device__ PatchMask wanted(const Reduction& reduction, int64_t item,
                              const PatchPlace& place) const {
    if (!is_in_play(item, place)) {
      return {0};
    }
    return redo_flags.exist() ? reduction.template pending<Rows, Columns>(place) : PatchMask{};
  }

  __device__ State& partial(int64_t part, int64_t item, int64_t i, int64_t j) const {
    return partials[((part * products.count + item) * shape.m + i) * shape.n + j];
  }

  template <typename Reduction, size_t Rows, size_t Columns>
  __device__ void deliver(const Reduction& reduction, int64_t part, int64_t item,
                          const PatchPlace& place, const Patch<State, Rows, Columns>& states,
                          PatchMask entries) const {
    if (partials == nullptr) {
      reduction.finish(place, states, entries, redo_flags.exist());
      return;
    }
    const Matrix<State> first{&partial(part, item, place.row, place.column), {shape.n, 1}};
    for_each_address<Rows, Columns>(first, [&](int i, int j, State* address) {
      if (place.holds(i, j) && entries.has(i, j)) {
        *address = states[i][j];
      }
    });
  }
};

}  // namespace aten_ops::native::cuda
