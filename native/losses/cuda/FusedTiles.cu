#include <c10/cuda/CUDAGuard.h>

#include "dispatch/Types.h"
#include "native/cuda/hopper/Gemm.cuh"
#include "native/losses/cuda/Kernels.h"
#include "native/losses/linear/Tiles.h"

// The tiles of the linear losses as the epilogue of our own product, on Hopper.
namespace aten_ops::native::cuda {
namespace {

using TileLogits = WarpSums<kTileClasses>;

// A lane's logits of one row. See linear/Tiles.h.
struct SumsSlice {
  using Value = float;

  TileLogits& logits;
  int half;

  template <typename Body>
  static __device__ __forceinline__ void for_each(const Body& body) {
#pragma unroll
    for (int i = 0; i < TileLogits::kPerRow; ++i) {
      body(i);
    }
  }

  __device__ float& operator[](int i) const { return logits.at(half, i); }
  static __device__ int column(int i) { return TileLogits::first_column() + TileLogits::offset(i); }
  static __device__ bool any(bool flag) { return __any_sync(0xffffffffU, flag) != 0; }

  static __device__ float look_up(const float* table, int i) {
    const float2 pair =
        __ldg(reinterpret_cast<const float2*>(table + column(0)) + TileLogits::offset(i) / 2);
    return i % 2 == 0 ? pair.x : pair.y;
  }

  template <typename Combine>
  static __device__ float reduce(float value, const Combine& combine) {
    value = combine(value, __shfl_xor_sync(0xffffffffU, value, 1));
    return combine(value, __shfl_xor_sync(0xffffffffU, value, 2));
  }

  // No register is left for the logit before the cap.
  __device__ float slope(const Softcap<float>& softcap, const float* /*bias*/, int i) const {
    return softcap.slope_at_capped((*this)[i]);
  }
};

template <typename scalar_t, bool IsBackward, bool IsBulky>
struct TileJob {
  // The largest tile that leaves the epilogue some registers. It moves the fewest bytes a product,
  // which under the GPU's power limit makes it the fastest.
  static constexpr int kBands = 2;
  static constexpr int kRows = kBands * kWarpgroupRows;
  static constexpr int kColumns = kTileClasses;
  static constexpr bool kTakesTurns = true;
  using Sums = PlainSums<scalar_t, kBands, kColumns>;

  // A warp's memory has a box, and then a slot for each of its tokens.
  static constexpr int kBoxBytes = kWarpRows * kBoxRowBytes;
  static constexpr int kSlotBytes = sizeof(TokenFactors<float>);
  static constexpr int kWarpBytes = kBoxBytes + kWarpSize * kSlotBytes;
  using Token =
      std::conditional_t<IsBackward, TokenFactors<float>, typename Tiles<float, IsBulky>::Target>;

  CUtensorMap weights;
  Tiles<float, IsBulky> tiles;
  int tokens;

  // It returns where the slots are.
  __device__ uint32_t prepare(const TilePlace& place, uint32_t memory) const {
    const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
    const int token =
        ::min(place.row + lane / kWarpRows * kWarpgroupRows + lane % kWarpRows, tokens - 1);
    const uint32_t slot = memory + kBoxBytes + lane * kSlotBytes;
    if constexpr (IsBackward) {
      const auto* packs = reinterpret_cast<const uint4*>(&tiles.factors(token));
      copy_async(slot, packs);
      copy_async(slot + kPackBytes, packs + 1);
    } else {
      copy_async(slot + offsetof(Token, chosen), &tiles.chosen(token));
      copy_async(slot + offsetof(Token, logit), &tiles.target_logit(token));
    }
    return memory + kBoxBytes;
  }

  __device__ __forceinline__ void operator()(const TilePlace& place, uint32_t slots, Sums& sums,
                                             uint32_t box) const {
    wait_for_copies();
    __syncwarp();
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      if (const int row = place.row + band * kWarpgroupRows; row < tokens) {
        finish_band(row, place.column, slots + band * kWarpRows * kSlotBytes, sums.bands[band],
                    box);
      }
    }
  }

  __device__ __forceinline__ void finish_band(int row, int column, uint32_t slots,
                                              TileLogits& logits, uint32_t box) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto& own = *static_cast<const Token*>(
          __cvta_shared_to_generic(slots + TileLogits::row(half) * kSlotBytes));
      SumsSlice slice{logits, half};
      if constexpr (IsBackward) {
        tiles.weigh(slice, column, own);
      } else {
        const TileSums<float> sums = tiles.measure(slice, column, own);
        if (const int token = row + TileLogits::row(half);
            token < tokens && TileLogits::first_column() == 0) {
          tiles.sums(token, column / kColumns) = sums;
        }
      }
    }
    if (tiles.keeps()) {
      store_through_box<kColumns>(weights, row, column, box, [&](int p) {
        return Pair<scalar_t>::narrow(logits.entries[2 * p], logits.entries[2 * p + 1]);
      });
    }
  }
};

}  // namespace

void fused_tiles(const LinearCall& call, const TileWork& work) {
  const c10::cuda::CUDAGuard guard(call.device);
  const auto [first, count] = work.range;
  const CUtensorMap weights = work.weights.data == nullptr
                                  ? CUtensorMap{}
                                  : map_boxes(work.weights.data, call.tokens, round_up(count, 8),
                                              work.weights.strides.row, kWarpRows);
  dispatch_flag(call.dtype == c10::kHalf, [&]<bool IsHalf>() {
    using scalar_t = std::conditional_t<IsHalf, c10::Half, c10::BFloat16>;
    dispatch_flag(work.factors != nullptr, [&]<bool IsBackward>() {
      dispatch_flag(call.softcap || call.shares != nullptr, [&]<bool IsBulky>() {
        launch_warpgroup_gemm(
            call.device, 1, {call.input.data, call.tokens, call.input.strides.row},
            {call.weight.as<scalar_t>().at(first, 0), count, call.weight.strides.row}, call.depth,
            TileJob<scalar_t, IsBackward, IsBulky>{
                weights, {call, work}, static_cast<int>(call.tokens)});
      });
    });
  });
}

}  // namespace aten_ops::native::cuda
