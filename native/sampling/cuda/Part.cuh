#pragma once

#include "native/cuda/device/Staging.cuh"
#include "native/cuda/hopper/Barriers.cuh"
#include "native/sampling/Rules.h"
#include "native/sampling/cuda/Crew.cuh"

namespace aten_ops::native::cuda {

// It is NaN for +inf.
template <typename T>
__device__ T next_above(T value) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const auto bits = reinterpret_bits<Bits>(value);
  return reinterpret_bits<T>(value == 0 ? Bits{1} : bits + (bits < 0 ? -1 : 1));
}

// The adjacent tokens of a row that one block has, at any alignment and stride. The warps take
// tiles of them in turn, and a thread has a batch of each of its warp's tiles. A token's place
// counts those of its thread before it. Whatever is cut, or lies past the end, reads as -inf.
template <typename scalar_t>
class Part {
 public:
  using T = Opmath<scalar_t>;
  static constexpr int kWidth = kPackBytes / sizeof(scalar_t);
  static constexpr int kBatch = batch_tokens(sizeof(scalar_t));
  static constexpr int kPacks = kBatch / kWidth;
  static constexpr int kRound = kBatchesPerRound * kBatch;
  static constexpr int kTile = kWarpSize * kBatch;
  using Packed = Pack<scalar_t, kWidth>;

  struct Batch {
    std::array<T, kBatch> logits;
    int place;
    int first;

    __device__ int index(int i) const { return first + in_batch(i); }

    template <typename Term, typename Combine>
    __device__ auto fold(const Term& term, const Combine& combine) const {
      return fold_tree<kBatch>([&](int i) { return term(logits[i]); }, combine);
    }

    // Bit i says whether logit i passes the test. The pipe that compares and selects is half as
    // wide as the one that adds floats, so the bits add up in the mantissa of one.
    template <typename Test>
    __device__ uint32_t marks(const Test& test) const {
      float sum = 0x1p23F;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        sum = ::fma(static_cast<float>(test(logits[i])), static_cast<float>(1 << i), sum);
      }
      return __float_as_uint(sum) - __float_as_uint(0x1p23F);
    }
  };

  // `slots` has room for the part's tiles if that is staged, and else for a round of them.
  __device__ Part(const scalar_t* row, int64_t step, int first, int length, Packed* slots,
                  bool is_staged)
      : source_(row + first * step),
        step_(step),
        first_(first),
        length_(length),
        slots_(slots),
        is_staged_(is_staged) {}

  __device__ int first() const { return first_; }
  __device__ int end() const { return first_ + length_; }

  // The index in the row of a thread's token, which may lie past the end.
  __device__ int index(unsigned place, unsigned thread = threadIdx.x) const {
    const unsigned tile = place / kBatch * Crew::warps() + thread / kWarpSize;
    return first_ + static_cast<int>(tile * kTile + thread % kWarpSize * kWidth) +
           in_batch(place % kBatch);
  }

  // Whether any thread of this warp has a token at `place`, a multiple of kBatch.
  __device__ bool reaches(int place) const {
    return place * Crew::threads() + Crew::warp() * kTile < length_;
  }

  // A bulk copy leaves the threads free for other work meanwhile.
  __device__ void start_staging() const {
#if __CUDA_ARCH__ >= 900
    if (Crew::thread() == 0) {
      // A source that is not aligned is covered by one more pack.
      const int packs = staging().packs;
      const int bytes = packs > 0 ? (packs + margin()) * kPackBytes : 0;
      arrival().open(1);
      arrival().arrive_and_expect(bytes);
      if (bytes > 0) {
        copy_in_bulk(staging().slots, staging().source - misalignment<kWidth>(source_), bytes,
                     arrival());
      }
    }
    __syncthreads();
#else
    staging().start();
#endif
  }

  __device__ void finish_staging() const {
    if (margin() != 0) {
      wait_for_middle();
      staging().realign();
      __syncthreads();
    }
    const int middle = staging().packs;
    const int packs = is_staged_ ? padded_packs() : 0;
#pragma unroll 1
    for (int edge = Crew::thread(); edge < packs - middle; edge += Crew::threads()) {
      const int pack = edge < margin() ? edge : edge + middle;
      fetch(source_, step_, length_, pack, pack + 1, 1, shared_address(slots_ + pack));
    }
    wait_for_middle();
    __syncthreads();
  }

  __device__ void cut_at(const sampling::Cut<T>& cut) { cut_ = cut_.stricter(cut); }

  // Of token `index` of the row, which lies in this part.
  __device__ T operator[](int index) const {
    const int i = index - first_;
    const T logit = is_staged_ ? load_widened(reinterpret_cast<const scalar_t*>(slots_) + i)
                               : load_widened(source_ + i * step_);
    return cut_.keeps(logit, index) ? logit : -kInfinity<T>;
  }

  // Calls body(batch) for this thread's batches in the round that starts at place `begin`.
  template <typename Body>
  __device__ void for_each_of_round(int begin, const Body& body) const {
    const sampling::Cut<T> cut = cut_;
    const int stride = Crew::threads() * kPacks;
    const int in_tile = Crew::warp() * (kTile / kWidth) + Crew::lane();
    int pack = begin / kBatch * stride + in_tile;
    const int end = ::min(pack + kRound / kBatch * stride, padded_packs());
    Packed* own = slots_ + (is_staged_ ? pack : in_tile);
    if (!is_staged_) {
      fetch(source_, step_, length_, pack, end, kPacks, shared_address(own));
    }
    int place = begin;
#pragma unroll 1
    do {
      Batch batch{{}, place, first_ + pack * kWidth};
#pragma unroll
      for (int i = 0; i < kBatch; i += kWidth) {
        const Packed packed = own[i / kWidth * kWarpSize];
#pragma unroll
        for (int j = 0; j < kWidth; ++j) {
          batch.logits[i + j] = packed[j];
        }
      }
      if (cut.logit > -kInfinity<T>) [[unlikely]] {
        apply(cut, batch);
      }
      body(batch);
      place += kBatch;
      pack += stride;
      own += stride;
    } while (pack < end);
  }

  template <typename Body>
  __device__ void for_each(const Body& body) const {
#pragma unroll 1
    for (int begin = 0; reaches(begin); begin += kRound) {
      for_each_of_round(begin, body);
    }
  }

  // Writes value(logit, index) for each token to a contiguous row.
  template <typename Value>
  __device__ void write(scalar_t* row, const Value& value) const {
    const int in_packs = misalignment<kWidth>(row + first_) == 0 ? length_ / kWidth * kWidth : 0;
    if (in_packs > 0) {
      for_each([&](const Batch& batch) {
#pragma unroll
        for (int first = 0; first < kBatch; first += kWidth) {
          const int index = batch.index(first);
          if (index < first_ + in_packs) {
            Packed::generate([&](int i) {
              return value(batch.logits[first + i], index + i);
            }).store(row + index);
          }
        }
      });
    }
#pragma unroll 1
    for (int index = first_ + in_packs + Crew::thread(); index < end(); index += Crew::threads()) {
      store_narrowed(row + index, value((*this)[index], index));
    }
  }

 private:
  static __device__ int in_batch(unsigned i) {
    return static_cast<int>(i / kWidth * kWarpSize * kWidth + i % kWidth);
  }

  __device__ int padded_packs() const {
    return static_cast<int>(static_cast<unsigned>(length_ + kTile - 1) / kTile * (kTile / kWidth));
  }

  static __device__ PhaseBarrier& arrival() {
    __shared__ PhaseBarrier barrier;
    return barrier;
  }

  static __device__ void wait_for_middle() {
#if __CUDA_ARCH__ >= 900
    arrival().wait(0);
#else
    wait_for_copies();
#endif
  }

  // Staging reads up to a pack beyond either end of a source that is not aligned.
  __device__ int margin() const { return misalignment<kWidth>(source_) != 0 ? 1 : 0; }

  __device__ Staging<scalar_t, kWidth> staging() const {
    const int middle = is_staged_ && step_ == 1 ? ::max(length_ / kWidth - 2 * margin(), 0) : 0;
    return {slots_ + margin(), source_ + margin() * kWidth, middle, Crew::thread(),
            Crew::threads()};
  }

  // Indices matter only in the batch that the cut's own falls into.
  static __device__ void apply(const sampling::Cut<T>& cut, Batch& batch) {
    const int last = cut.index - batch.first;
    const T above = next_above(cut.logit);
    const auto keep_from = [&](const auto& least) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        batch.logits[i] = batch.logits[i] >= least(i) ? batch.logits[i] : -kInfinity<T>;
      }
    };
    if (last < 0 || last >= in_batch(kBatch - 1)) {
      keep_from([&](int /*i*/) { return last < 0 ? above : cut.logit; });
    } else {
      keep_from([&](int i) { return in_batch(i) > last ? above : cut.logit; });
    }
  }

  // Copies `count` packs of each of the thread's batches, from pack `first` up to `end`, to the
  // shared address `slots`.
  static __device__ __noinline__ void fetch(const scalar_t* source, int64_t step, int length,
                                            int first, int end, int count, uint32_t slots) {
    const bool is_aligned = step == 1 && misalignment<kWidth>(source) == 0;
#pragma unroll 1
    for (int batch = first; batch < end; batch += Crew::threads() * kPacks) {
#pragma unroll 1
      for (int pack = batch; pack < batch + count * kWarpSize; pack += kWarpSize) {
        const uint32_t target = slots + (pack - first) * kPackBytes;
        const int index = pack * kWidth;
        if (is_aligned && index + kWidth <= length) {
          copy_async(target, reinterpret_cast<const Packed*>(source) + pack);
        } else {
          *static_cast<Packed*>(__cvta_shared_to_generic(target)) = Packed::generate([&](int i) {
            return index + i < length ? load_widened(source + (index + i) * step) : -kInfinity<T>;
          });
        }
      }
    }
    wait_for_copies();
  }

  const scalar_t* source_;
  int64_t step_;
  int first_;
  int length_;
  Packed* slots_;
  bool is_staged_;
  sampling::Cut<T> cut_ = sampling::Cut<T>::at_least(-kInfinity<T>);
};

}  // namespace aten_ops::native::cuda
