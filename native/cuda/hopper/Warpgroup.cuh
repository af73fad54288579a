#pragma once

#include "native/cuda/device/Pack.cuh"
#include "native/cuda/hopper/Boxes.cuh"

// The asynchronous products (wgmma) of a warpgroup, which is four warps. They need sm_90a.
namespace aten_ops::native::cuda {

inline constexpr int kWarpgroupWarps = 4;
inline constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpSize;
inline constexpr int kWarpRows = 16;
inline constexpr int kWarpgroupRows = kWarpgroupWarps * kWarpRows;
inline constexpr int kInstructionDepth = 16;

// A lane's share of its warp's kWarpRows rows of a product. Four adjacent lanes share two rows.
template <int Columns>
struct WarpSums {
  static constexpr int kPerRow = Columns / 4;

  std::array<float, Columns / 2> entries;

  // `half` is 0 or 1.
  static __device__ int row(int half) {
    return static_cast<int>(threadIdx.x) % kWarpSize / 4 + 8 * half;
  }
  static __device__ int first_column() { return static_cast<int>(threadIdx.x) % 4 * 2; }
  // Of a row's entry i, from there.
  static constexpr __device__ int offset(int i) { return i / 2 * 8 + i % 2; }

  __device__ float& at(int half, int i) { return entries[i / 2 * 4 + half * 2 + i % 2]; }

  // Keeps the compiler from moving their uses across the start or the end of a product.
  __device__ void pin() {
#pragma unroll
    for (float& entry : entries) {
      asm volatile("" : "+f"(entry)::"memory");
    }
  }
};

// Where an operand starts in shared memory, in packs.
__device__ inline uint32_t place_of_operand(uint32_t address) {
  return (address & 0x3ffffU) / kPackBytes;
}

constexpr __device__ uint32_t offset_in_box(int row, int column) {
  return (row * kBoxRowBytes + 2 * column) / kPackBytes;
}

// It lies in a box, whose groups of 8 rows follow each other.
__device__ inline uint64_t describe_operand(uint32_t place) {
  constexpr uint32_t kSwizzled = 1U << 30U;
  return reinterpret_bits<uint64_t>(uint2{place, kSwizzled | kBoxAlignment / kPackBytes});
}

// An instruction names each of its registers.
#define ATEN_OPS_TEN(t)                                                                            \
  "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, %" #t "5, %" #t "6, %" #t "7, %" #t "8, %" #t \
  "9, "
#define ATEN_OPS_SIXTY \
  ATEN_OPS_TEN() ATEN_OPS_TEN(1) ATEN_OPS_TEN(2) ATEN_OPS_TEN(3) ATEN_OPS_TEN(4) ATEN_OPS_TEN(5)
#define ATEN_OPS_NINETY ATEN_OPS_SIXTY ATEN_OPS_TEN(6) ATEN_OPS_TEN(7) ATEN_OPS_TEN(8)
#define ATEN_OPS_4(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define ATEN_OPS_16(i) ATEN_OPS_4(i), ATEN_OPS_4((i) + 4), ATEN_OPS_4((i) + 8), ATEN_OPS_4((i) + 12)
#define ATEN_OPS_32(i) ATEN_OPS_16(i), ATEN_OPS_16((i) + 16)
#define ATEN_OPS_WGMMA(type, n, names, a, b, p, ...)                                             \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, " p                                         \
               ", 0;"                                                                            \
               "wgmma.mma_async.sync.aligned.m64n" n "k16.f32." type "." type " {" names "}, " a \
               ", " b ", adds, 1, 1, 0, 0; }"                                                    \
               : __VA_ARGS__                                                                     \
               : "l"(describe_operand(left)), "l"(describe_operand(right)),                      \
                 "r"(static_cast<int>(accumulates)))
#define ATEN_OPS_WGMMAS(type)                                                                 \
  if constexpr (Columns == 128) {                                                             \
    ATEN_OPS_WGMMA(type, "128", ATEN_OPS_SIXTY "%60, %61, %62, %63", "%64", "%65", "%66",     \
                   ATEN_OPS_32(0), ATEN_OPS_32(32));                                          \
  } else {                                                                                    \
    static_assert(Columns == 192);                                                            \
    ATEN_OPS_WGMMA(type, "192", ATEN_OPS_NINETY "%90, %91, %92, %93, %94, %95", "%96", "%97", \
                   "%98", ATEN_OPS_32(0), ATEN_OPS_32(32), ATEN_OPS_32(64));                  \
  }

// Starts sums = left right^T, or +=, over kInstructionDepth terms.
template <typename scalar_t, int Columns>
__device__ void start_product(WarpSums<Columns>& sums, uint32_t left, uint32_t right,
                              bool accumulates) {
  auto& d = sums.entries;
  if constexpr (std::is_same_v<scalar_t, c10::Half>) {
    ATEN_OPS_WGMMAS("f16")
  } else {
    ATEN_OPS_WGMMAS("bf16")
  }
}

// Around a group of products.
__device__ inline void begin_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// For all but the latest `Pending` groups.
template <int Pending>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

}  // namespace aten_ops::native::cuda
