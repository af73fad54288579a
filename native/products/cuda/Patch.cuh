#pragma once

#include "native/core/MatrixProducts.h"
#include "native/cuda/device/Pack.cuh"
#include "native/cuda/device/Staging.cuh"
#include "native/products/cuda/ProductPlan.h"

// A patch is a piece of a matrix in one thread's registers. Each side is kPatch or 1. It moves by
// vector loads and stores along either dimension, and transposing it is free.
namespace aten_ops::native::cuda {

template <typename T, size_t Rows = kPatch, size_t Columns = Rows>
using Patch = std::array<std::array<T, Columns>, Rows>;

template <typename T>
using PatchRow = Pack<T, kPatch>;

template <int Rows = kPatch, int Columns = Rows, typename Body>
__device__ void for_each_entry(const Body& body) {
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
#pragma unroll
    for (int j = 0; j < Columns; ++j) {
      body(i, j);
    }
  }
}

template <int Rows = kPatch, int Columns = Rows, typename Entry>
__device__ auto make_patch(const Entry& entry) {
  Patch<decltype(entry(0, 0)), Rows, Columns> patch;
  for_each_entry<Rows, Columns>([&](int i, int j) { patch[i][j] = entry(i, j); });
  return patch;
}

template <typename T, size_t Rows, size_t Columns>
__device__ Patch<T, Columns, Rows> transposed(const Patch<T, Rows, Columns>& patch) {
  return make_patch<Columns, Rows>([&](int i, int j) { return patch[j][i]; });
}

// A set of a patch's entries.
struct PatchMask {
  static constexpr unsigned kAll = (1U << kPatch * kPatch) - 1;

  unsigned bits = kAll;

  template <int Rows = kPatch, int Columns = Rows, typename Predicate>
  static __device__ PatchMask where(const Predicate& predicate) {
    PatchMask entries{0};
    for_each_entry<Rows, Columns>(
        [&](int i, int j) { entries.bits |= predicate(i, j) ? 1U << (kPatch * i + j) : 0U; });
    return entries;
  }

  __device__ bool has(int i, int j) const { return (bits >> (kPatch * i + j) & 1U) != 0; }
  __device__ bool any() const { return bits != 0; }
  // As a patch of one row.
  __device__ PatchMask row(int i) const { return {(bits >> kPatch * i) % (1U << kPatch)}; }

  template <int Rows, int Columns>
  __device__ bool fill() const {
    const unsigned all = where<Rows, Columns>([](int /*i*/, int /*j*/) { return true; }).bits;
    return (bits & all) == all;
  }
};

// A patch's first entry, and how much of the patch lies inside the matrix, which may be nothing.
struct PatchPlace {
  int64_t row;
  int64_t column;
  int rows;
  int columns;

  static __device__ PatchPlace in(int64_t matrix_rows, int64_t matrix_columns, int64_t row,
                                  int64_t column) {
    return {row, column, at_most(matrix_rows - row, kPatch),
            at_most(matrix_columns - column, kPatch)};
  }

  __device__ bool holds(int i, int j) const { return i < rows && j < columns; }
  __device__ bool is_empty() const { return !holds(0, 0); }
  __device__ PatchPlace transposed() const { return {column, row, columns, rows}; }
};

// Whether the rows of a patch that starts at `matrix` are aligned vectors.
template <int Rows, typename scalar_t>
__device__ bool has_vector_rows(const Matrix<scalar_t>& matrix) {
  return matrix.strides.column == 1 && (Rows == 1 || matrix.strides.row % kPatch == 0) &&
         misalignment<kPatch>(matrix.data) == 0;
}

template <int Rows = kPatch, bool IsReadOnce = false, typename scalar_t>
__device__ auto load_lines(const scalar_t* first, int64_t pitch) {
  std::array<PatchRow<scalar_t>, Rows> lines;
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    lines[i] = IsReadOnce ? PatchRow<scalar_t>::stream(first + i * pitch)
                          : PatchRow<scalar_t>::load(first + i * pitch);
  }
  return make_patch<Rows, kPatch>([&](int i, int j) { return lines[i][j]; });
}

template <typename scalar_t, size_t Rows>
__device__ void store_lines(scalar_t* first, int64_t pitch,
                            const Patch<Opmath<scalar_t>, Rows, kPatch>& patch) {
#pragma unroll
  for (int i = 0; i < static_cast<int>(Rows); ++i) {
    PatchRow<scalar_t>::generate([&](int j) { return patch[i][j]; }).store(first + i * pitch);
  }
}

// Hides how an address in global memory came about. Otherwise the compiler derives each of its
// neighbours from the tensor's start, or holds all their offsets across a loop.
template <typename T>
__device__ T* opaque(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

// Calls body(i, j, address).
template <int Rows, int Columns, typename scalar_t, typename Body>
__device__ void for_each_address(Matrix<scalar_t> matrix, const Body& body) {
#pragma unroll
  for (int i = 0; i < Rows; ++i, matrix.data += matrix.strides.row) {
    scalar_t* address = opaque(matrix.data);
#pragma unroll
    for (int j = 0; j < Columns; ++j, address += matrix.strides.column) {
      body(i, j, address);
    }
  }
}

template <int Rows = kPatch, int Columns = Rows, bool IsReadOnce = false, typename scalar_t>
__device__ Patch<Opmath<scalar_t>, Rows, Columns> load_patch(const Matrix<scalar_t>& matrix,
                                                             const PatchPlace& place,
                                                             Opmath<scalar_t> outside) {
  const Matrix<scalar_t> from{matrix.at(place.row, place.column), matrix.strides};
  const bool is_whole = place.holds(Rows - 1, Columns - 1);
  if constexpr (Columns == kPatch) {
    if (is_whole && has_vector_rows<Rows>(from)) {
      return load_lines<Rows, IsReadOnce>(from.data, from.strides.row);
    }
  }
  if constexpr (Rows == kPatch) {
    if (is_whole && has_vector_rows<Columns>(from.transposed())) {
      return transposed(load_lines<Columns, IsReadOnce>(from.data, from.strides.column));
    }
  }
  Patch<Opmath<scalar_t>, Rows, Columns> patch;
  for_each_address<Rows, Columns>(from, [&](int i, int j, const scalar_t* address) {
    patch[i][j] = place.holds(i, j) ? load_widened(address) : outside;
  });
  return patch;
}

template <typename scalar_t, size_t Rows, size_t Columns>
__device__ void store_patch(const Matrix<scalar_t>& matrix, const PatchPlace& place,
                            const Patch<Opmath<scalar_t>, Rows, Columns>& patch,
                            PatchMask entries = {}) {
  const Matrix<scalar_t> to{matrix.at(place.row, place.column), matrix.strides};
  const bool is_whole = place.holds(Rows - 1, Columns - 1) && entries.fill<Rows, Columns>();
  if constexpr (Columns == kPatch) {
    if (is_whole && has_vector_rows<Rows>(to)) {
      return store_lines(to.data, to.strides.row, patch);
    }
  }
  if constexpr (Rows == kPatch) {
    if (is_whole && has_vector_rows<Columns>(to.transposed())) {
      return store_lines(to.data, to.strides.column, transposed(patch));
    }
  }
  for_each_address<Rows, Columns>(to, [&](int i, int j, scalar_t* address) {
    if (place.holds(i, j) && entries.has(i, j)) {
      store_narrowed(address, patch[i][j]);
    }
  });
}

// A matrix in shared memory, indexed by patch.
template <typename T>
struct Plane {
  using Slot = std::array<PatchRow<T>, kSlotRows>;

  Slot* slots;
  int pitch;

  __device__ PatchRow<T>& row(int i, int j, int row) const { return slots[i * pitch + j][row]; }

  // Indexed by entry.
  __device__ T entry(unsigned i, unsigned j) const {
    return reinterpret_cast<const T*>(&row(i / kPatch, j / kPatch, i % kPatch))[j % kPatch];
  }

  __device__ Patch<T> load(int i, int j) const {
    return load_lines(reinterpret_cast<const T*>(&row(i, j, 0)), kPatch);
  }

  __device__ void store(int i, int j, const Patch<T>& patch) const {
    store_lines(reinterpret_cast<T*>(&row(i, j, 0)), kPatch, patch);
  }
};

template <typename T>
__device__ PatchRow<T> row_maxima(const Patch<T>& patch) {
  return PatchRow<T>::generate(
      [&](int i) { return fold_tree<kPatch>([&](int j) { return patch[i][j]; }, Max{}); });
}

// Ignores NaN and infinities.
template <typename T>
__device__ T largest_magnitude(const Patch<T>& patch) {
  T largest = 0;
  for_each_entry([&](int i, int j) {
    const T magnitude = ::fabs(patch[i][j]);
    largest = magnitude < kInfinity<T> ? Max{}(largest, magnitude) : largest;
  });
  return largest;
}

}  // namespace aten_ops::native::cuda
