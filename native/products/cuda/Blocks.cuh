#pragma once

#include "native/products/cuda/Patch.cuh"

// The form in which the GEMM reads a matrix. It is cut into blocks of kBlock x kBlock, padded with
// zeros, and each block is one run of memory, laid out as shared memory wants it.
namespace aten_ops::native::cuda {

inline constexpr int kBlockPatches = kBlock / kPatch;  // along each side
inline constexpr int kPatchesPerBlock = kBlockPatches * kBlockPatches;

// A patch as tensor cores take it. float64 is unchanged.
template <typename T>
struct Encoded {
  Patch<T> values;

  static __device__ Encoded from(const Patch<T>& patch) { return {patch}; }
  __device__ Patch<T> decoded() const { return values; }
  __device__ Encoded transposed() const { return {cuda::transposed(values)}; }
};

// A float32 is the sum of a high and a low bfloat16, within 2^-17, and they have its range.
template <>
struct Encoded<float> {
  using Bf16 = Pair<c10::BFloat16>;
  enum Part : uint8_t { kHigh, kLow };

  // Each group of four words is the left operand of one mma instruction.
  std::array<uint32_t, kPatch * kPatch> words;

  // The word with columns 2 * pair and 2 * pair + 1 of `row`.
  static constexpr int place(int part, int row, int pair) {
    return 8 * part + 4 * (row / 2) + 2 * pair + row % 2;
  }

  template <typename Body>
  static __device__ void for_each_pair(const Body& body) {
#pragma unroll
    for (int i = 0; i < 2 * kPatch; ++i) {
      body(i / 2, i % 2);
    }
  }

  static __device__ Encoded from(const Patch<float>& patch) {
    Encoded result;
    for_each_pair([&](int row, int pair) {
      const float first = patch[row][2 * pair];
      const float second = patch[row][2 * pair + 1];
      const uint32_t high = Bf16::narrow(first, second);
      result.words[place(kHigh, row, pair)] = high;
      result.words[place(kLow, row, pair)] =
          Bf16::narrow(first - Bf16::widen(high, 0), second - Bf16::widen(high, 1));
    });
    return result;
  }

  __device__ Patch<float> decoded() const {
    return make_patch([&](int i, int j) {
      return Bf16::widen(words[place(kHigh, i, j / 2)], j % 2) +
             Bf16::widen(words[place(kLow, i, j / 2)], j % 2);
    });
  }

  __device__ Encoded transposed() const {
    Encoded result;
    for_each_pair([&](int row, int pair) {
#pragma unroll
      for (int part = kHigh; part <= kLow; ++part) {
        result.words[place(part, row, pair)] =
            __byte_perm(words[place(part, 2 * pair, row / 2)],
                        words[place(part, 2 * pair + 1, row / 2)], row % 2 == 0 ? 0x5410 : 0x7632);
      }
    });
    return result;
  }
};

template <typename T>
struct Block {
  static constexpr int kPatchVectors = sizeof(Encoded<T>) / sizeof(uint4);
  static constexpr int kVectors = kPatchVectors * kPatchesPerBlock;

  std::array<uint4, kVectors> vectors;

  __device__ Encoded<T> load(int i, int j) const {
    std::array<uint4, kPatchVectors> patch;
#pragma unroll
    for (int vector = 0; vector < kPatchVectors; ++vector) {
      patch[vector] = vectors[place(i, j, vector)];
    }
    return reinterpret_bits<Encoded<T>>(patch);
  }

  __device__ void store(int i, int j, const Patch<T>& values) {
    const auto patch = reinterpret_bits<std::array<uint4, kPatchVectors>>(Encoded<T>::from(values));
#pragma unroll
    for (int vector = 0; vector < kPatchVectors; ++vector) {
      vectors[place(i, j, vector)] = patch[vector];
    }
  }

 private:
  // With the xor, the GEMM's lanes meet no bank conflict, whether or not they transpose the block.
  static __device__ int place(int i, int j, int vector) {
    return vector * kPatchesPerBlock + i * kBlockPatches + (j ^ i);
  }
};

// A batch of matrices. The sizes count blocks.
template <typename T>
struct Blocks {
  Block<T>* data;
  int64_t rows;
  int64_t columns;

  __device__ Block<T>& at(int64_t item, int64_t row, int64_t column) const {
    return data[(item * rows + row) * columns + column];
  }
};

// The patch of a block that a thread reads from `strides`, when kPatchesPerBlock threads read one.
__device__ inline int2 patch_along(const MatrixStrides& strides) {
  const int fast = static_cast<int>(threadIdx.x) % kBlockPatches;
  const int slow = static_cast<int>(threadIdx.x) / kBlockPatches % kBlockPatches;
  return strides.column <= strides.row ? int2{slow, fast} : int2{fast, slow};
}

}  // namespace aten_ops::native::cuda
