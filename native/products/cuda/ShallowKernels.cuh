#pragma once

#include "dispatch/Types.h"
#include "native/cuda/device/Overlap.cuh"
#include "native/products/cuda/LogReductions.cuh"

// The direct kernels for sums of very few terms. A thread has whole sums, adjacent threads have
// adjacent results, and the cache finds the reuse. Locating the operands then costs as much as
// summing them, so these kernels need has_short_offsets.
namespace aten_ops::native::cuda {

// An operand, by the indices of the result and of the sum. It has stride 0 along one that it lacks.
struct ShallowOperand {
  char* data;
  uint32_t item;
  uint32_t row;
  uint32_t column;
  uint32_t depth;

  template <typename T>
  __device__ T* at(uint3 index) const {
    return reinterpret_cast<T*>(data) + (index.x * item + index.y * row + index.z * column);
  }
};

// Numbers the groups of results that threads take, along the rows.
struct ShallowGrid {
  at::cuda::detail::IntDivider<uint32_t> across;
  at::cuda::detail::IntDivider<uint32_t> down;
  uint32_t groups;

  ShallowGrid(int64_t count, int64_t rows, int64_t columns)
      : across(columns), down(rows), groups(count * rows * columns) {}

  LaunchShape launch_shape(int groups_per_thread) const {
    return {.blocks = ceil_div(groups, groups_per_thread * kDirectThreads),
            .threads = kDirectThreads,
            .overlaps_previous = true};
  }

  // The item, row and column at which a group of Rows x Columns starts.
  template <int Rows, int Columns>
  __device__ uint3 locate(uint32_t group) const {
    const auto [line, column] = across.divmod(::min(group, groups - 1));
    const auto [item, row] = down.divmod(line);
    return {item, row * Rows, column * Columns};
  }
};

inline ShallowOperand shallow_operand(const MatrixProducts& products, ProductOperand operand,
                                      int64_t row, int64_t column, int64_t depth) {
  const int64_t item = products.has(operand) ? products.dims[0].strides[operand] /
                                                   c10::elementSize(products.dtypes[operand])
                                             : 0;
  const auto narrow = [](int64_t stride) { return static_cast<uint32_t>(stride); };
  return {products.data[operand], narrow(item), narrow(row), narrow(column), narrow(depth)};
}

struct ShallowWork {
  ShallowOperand a, b, out;
  char* records;  // laid out like out
  int depth;
};

// Several groups keep enough loads in flight.
template <int Depth, int Width>
inline constexpr int kShallowGroups = std::max(kMaxShallowDepth / Depth / Width, 1);

// With a Width of kPatch, every operand is made of aligned vectors, and a group is one.
template <typename Reduction, int Depth, int Width>
__global__ void __launch_bounds__(kDirectThreads)
    shallow_kernel(const ShallowWork work, const ShallowGrid grid) {
  using scalar_t = typename Reduction::Scalar;
  using T = typename Reduction::T;
  using Record = typename Reduction::Record;
  using Vector = Pack<scalar_t, Width>;
  constexpr int kGroups = kShallowGroups<Depth, Width>;
  const uint32_t first = blockIdx.x * kGroups * kDirectThreads + threadIdx.x;
  overlap_with_neighbours();

  std::array<Patch<T, Width, Depth>, kGroups> terms;
  std::array<scalar_t*, kGroups> targets;
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    const uint3 index = grid.locate<1, Width>(first + group * kDirectThreads);
    targets[group] = work.out.at<scalar_t>(index);
    const scalar_t* a = opaque(work.a.at<scalar_t>(index));
    const scalar_t* b = opaque(work.b.at<scalar_t>(index));
#pragma unroll
    for (int k = 0; k < Depth; k += Width, a += Width == 1 ? work.a.depth : Width) {
      const bool exists = k < work.depth;
      const Vector x =
          exists ? Vector::load(a) : Vector::generate([](int /*i*/) { return -kInfinity<T>; });
#pragma unroll
      for (int step = 0; step < Width; ++step, b += work.b.depth) {
        const Vector y = exists ? Vector::load(b) : Vector{};
        for_each_entry<1, Width>(
            [&](int /*i*/, int j) { terms[group][j][k + step] = x[step] + y[j]; });
      }
    }
  }
#pragma unroll
  for (int group = 0; group < kGroups; ++group) {
    const auto sums = make_patch<1, Width>(
        [&](int /*i*/, int j) { return Reduction::State::of(terms[group][j]); })[0];
    if (first + group * kDirectThreads >= grid.groups) {
      return;
    }
    Vector::generate([&](int j) { return sums[j].result(); }).store(targets[group]);
    if (work.records != nullptr) {
      Pack<Record, Width>::generate([&](int j) { return sums[j].record(sums[j].result()); })
          .store(reinterpret_cast<Record*>(work.records) +
                 (targets[group] - reinterpret_cast<scalar_t*>(work.out.data)));
    }
  }
}

template <typename Reduction>
void launch_shallow(const MatrixProducts& products) {
  const auto [m, k, n] = products.shape;
  const MatrixStrides a = products.strides[kA];
  const MatrixStrides b = products.strides[kB];
  const MatrixStrides out = products.strides[kOut];
  const ShallowWork work{shallow_operand(products, kA, a.row, 0, a.column),
                         shallow_operand(products, kB, 0, b.column, b.row),
                         shallow_operand(products, kOut, out.row, out.column, 0),
                         products.data[kRecord], static_cast<int>(k)};
  const int depth = static_cast<int>(std::max<int64_t>(ceil_power_of_two(k), kPatch));
  dispatch_width<kPatch, 2 * kPatch, kMaxShallowDepth>(depth, [&]<int Depth>() {
    dispatch_width<1, kPatch>(is_made_of_vectors(products) ? kPatch : 1, [&]<int Width>() {
      const ShallowGrid grid(products.count(), products.shape.m, products.shape.n / Width);
      launch(shallow_kernel<Reduction, Depth, Width>, products.device,
             grid.launch_shape(kShallowGroups<Depth, Width>), work, grid);
    });
  });
}

struct ShallowGradientWork {
  ShallowOperand gradient, own, other, record, grad, out;
  uint32_t rows;
  int depth;
};

// A group is kPatch entries down a column.
template <typename T>
__global__ void __launch_bounds__(kDirectThreads)
    shallow_gradient_kernel(const ShallowGradientWork work, const ShallowGrid grid) {
  const uint32_t group = blockIdx.x * kDirectThreads + threadIdx.x;
  const uint3 index = grid.locate<kPatch, 1>(group);
  const uint32_t last_row = ::min(work.rows - index.y, uint32_t{kPatch}) - 1;
  const auto load = [&](const ShallowOperand& operand, int k) {
    const T* first = opaque(operand.at<T>(index) + k * operand.depth);
    return PatchRow<T>::generate(
        [&](uint32_t i) { return first[::min(i, last_row) * operand.row]; });
  };
  overlap_with_neighbours();

  const PatchRow<T> own = load(work.own, 0);
  std::array<T, kPatch> sums{};
#pragma unroll 1
  for (int k = 0; k < work.depth; ++k) {
    const PatchRow<T> other = load(work.other, k);
    const PatchRow<T> record = load(work.record, k);
    const PatchRow<T> grad = load(work.grad, k);
    const PatchRow<T> out = load(work.out, k);
#pragma unroll
    for (int i = 0; i < kPatch; ++i) {
      sums[i] += direct_gradient(own[i], other[i], direct_weight(grad[i], out[i], record[i]));
    }
  }
#pragma unroll
  for (uint32_t i = 0; i < kPatch; ++i) {
    if (group < grid.groups && i <= last_row) {
      work.gradient.at<T>(index)[i * work.gradient.row] = sums[i];
    }
  }
}

// The gradient of a, from direct outputs alone.
template <typename T>
void launch_shallow_gradient(const MatrixProducts& products) {
  const auto [m, k, n] = products.shape;
  // The gradient of b arrives transposed.
  const bool is_flipped = products.strides[kGradA].row < products.strides[kGradA].column;
  const auto operand = [&](ProductOperand which, int64_t along_m, int64_t along_k,
                           int64_t along_n) {
    return shallow_operand(products, which, is_flipped ? along_k : along_m,
                           is_flipped ? along_m : along_k, along_n);
  };
  const auto like_a = [&](ProductOperand which) {
    return operand(which, products.strides[which].row, products.strides[which].column, 0);
  };
  const auto like_out = [&](ProductOperand which) {
    return operand(which, products.strides[which].row, 0, products.strides[which].column);
  };
  const int64_t rows = is_flipped ? k : m;
  const ShallowGrid grid(products.count(), ceil_div(rows, kPatch), is_flipped ? m : k);
  launch(shallow_gradient_kernel<T>, products.device, grid.launch_shape(1),
         ShallowGradientWork{like_a(kGradA), like_a(kA),
                             operand(kB, 0, products.strides[kB].row, products.strides[kB].column),
                             like_out(kRecord), like_out(kGrad), like_out(kOut),
                             static_cast<uint32_t>(rows), static_cast<int>(n)},
         grid);
}

}  // namespace aten_ops::native::cuda
