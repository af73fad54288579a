#pragma once

#include "native/products/cuda/Blocks.cuh"

// A warp's product of two blocks on tensor cores. Both are seen as lines x depth, and the result
// is left lines x right lines. mma.sync fixes which lane holds what, but not how the indices are
// numbered, so long as both operands agree. Here they are numbered so that a lane holds patches.
namespace aten_ops::native::cuda {

// A lane has two patches of each block and of the result: (lane_row(), lane_column(half)).
inline constexpr int kHalves = 2;

template <typename T>
using LanePatches = std::array<Patch<T>, kHalves>;

__device__ inline int lane_row() {
  const int group = static_cast<int>(threadIdx.x) % kWarpSize / 4;
  return group / 2 + group % 2 * 4;
}

__device__ inline int lane_column(int half) {
  return static_cast<int>(threadIdx.x) % 4 + 4 * half;
}

// That patch of a block of a matrix.
__device__ inline PatchPlace lane_place(int64_t rows, int64_t columns, int64_t row, int64_t column,
                                        int half) {
  return PatchPlace::in(rows, columns, row * kBlock + lane_row() * kPatch,
                        column * kBlock + lane_column(half) * kPatch);
}

template <typename T>
__device__ void add_to(LanePatches<T>& sums, const LanePatches<T>& terms) {
#pragma unroll
  for (int half = 0; half < kHalves; ++half) {
    for_each_entry([&](int i, int j) { sums[half][i][j] += terms[half][i][j]; });
  }
}

// A lane's share of a block in shared memory, which is stored as depth x lines if `IsTransposed`.
// float64 would overflow the registers, so it is read only when it is used.
template <typename T, bool IsTransposed>
struct Fragment {
  const Block<T>* block;

  static __device__ Fragment load(const Block<T>& block) { return {&block}; }

  __device__ Encoded<T> operator[](int half) const {
    return IsTransposed ? block->load(lane_column(half), lane_row()).transposed()
                        : block->load(lane_row(), lane_column(half));
  }
};

template <bool IsTransposed>
struct Fragment<float, IsTransposed> {
  std::array<Encoded<float>, kHalves> halves;

  static __device__ Fragment load(const Block<float>& block) {
    const auto read = [&](int half) {
      return IsTransposed ? block.load(lane_column(half), lane_row())
                          : block.load(lane_row(), lane_column(half));
    };
    return {{read(0), read(1)}};
  }

  __device__ Encoded<float> operator[](int half) const {
    return IsTransposed ? halves[half].transposed() : halves[half];
  }
};

// Each accumulate() adds to rows `row` and `row + 1` of column `column` in both patches of `sums`.

__device__ inline void accumulate(LanePatches<float>& sums, int row, int column,
                                  const Encoded<float>& left, int left_part,
                                  const Encoded<float>& right, int right_part) {
  using E = Encoded<float>;
  const int first = E::place(left_part, row, 0);
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0][row][column]), "+f"(sums[1][row][column]), "+f"(sums[0][row + 1][column]),
        "+f"(sums[1][row + 1][column])
      : "r"(left.words[first]), "r"(left.words[first + 1]), "r"(left.words[first + 2]),
        "r"(left.words[first + 3]), "r"(right.words[E::place(right_part, column, 0)]),
        "r"(right.words[E::place(right_part, column, 1)]));
}

__device__ inline void accumulate(LanePatches<double>& sums, int row, int column,
                                  const Patch<double>& left, const Patch<double>& right, int k) {
#if __CUDA_ARCH__ >= 900  // where the smaller shape runs at half the rate
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(sums[0][row][column]), "+d"(sums[1][row][column]), "+d"(sums[0][row + 1][column]),
        "+d"(sums[1][row + 1][column])
      : "d"(left[row][k]), "d"(left[row + 1][k]), "d"(right[column][k]));
#else
#pragma unroll
  for (int i = row; i < row + 2; ++i) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sums[0][i][column]), "+d"(sums[1][i][column])
        : "d"(left[i][k]), "d"(right[column][k]));
  }
#endif
}

template <typename Body>
__device__ void for_each_instruction(const Body& body) {
#pragma unroll
  for (int i = 0; i < kPatch * kPatch / 2; ++i) {
    body(i / kPatch * 2, i % kPatch);
  }
}

// Tensor cores truncate as they add. So each block's product starts from zero, with its smallest
// terms, and the caller adds it to the total with rounding. Without `IsFine`, float32 leaves out
// low x low, which is up to 2^-16 of a term.
template <bool IsFine, typename T, bool Left, bool Right>
__device__ LanePatches<T> multiply(const Fragment<T, Left>& left, const Fragment<T, Right>& right) {
  LanePatches<T> sums{};
  if constexpr (sizeof(T) == 4) {
#pragma unroll
    for (int parts = IsFine ? 3 : 2; parts >= 0; --parts) {
#pragma unroll
      for (int half = 0; half < kHalves; ++half) {
        const Encoded<T> x = left[half];
        const Encoded<T> y = right[half];
        for_each_instruction([&](int row, int column) {
          accumulate(sums, row, column, x, parts / 2, y, parts % 2);
        });
      }
    }
  } else {
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      const Patch<T> x = left[half].values;
      const Patch<T> y = right[half].values;
#pragma unroll
      for (int k = 0; k < kPatch; ++k) {
        for_each_instruction([&](int row, int column) { accumulate(sums, row, column, x, y, k); });
      }
    }
  }
  return sums;
}

}  // namespace aten_ops::native::cuda
