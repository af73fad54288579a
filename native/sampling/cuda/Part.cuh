#pragma once

#include "native/cuda/device/Staging.cuh"
#include "native/sampling/Rules.h"
#include "native/sampling/cuda/SamplingPlan.h"

namespace aten_ops::native::cuda {

// The adjacent tokens of a row that one block has. Thread t of n takes packs t, t + n, ... of them,
// at any alignment and stride, and a batch of those at a time. Whatever is cut, or lies past the
// end, reads as -inf.
template <typename scalar_t>
class Part {
 public:
  using T = Opmath<scalar_t>;
  static constexpr int kWidth = kPackBytes / sizeof(scalar_t);
  static constexpr int kPacks = sizeof(scalar_t) == 2 ? 2 : kMostBatchedPacks;
  static constexpr int kBatch = kPacks * kWidth;
  using Packed = Pack<scalar_t, kWidth>;

  struct Batch {
    std::array<T, kBatch> logits;
    int first;

    __device__ int index(int i) const {
      return first + i / kWidth * threads() * kWidth + i % kWidth;
    }

    template <typename Term, typename Combine>
    __device__ auto fold(const Term& term, const Combine& combine) const {
      return fold_tree<kBatch>([&](int i) { return term(logits[i]); }, combine);
    }
  };

  // `slots` has room for the part if that is staged, and else for a batch of each thread.
  __device__ Part(const scalar_t* row, int64_t step, int first, int length, Packed* slots,
                  bool is_staged)
      : source_(row + first * step),
        step_(step),
        first_(first),
        length_(length),
        slots_(slots),
        is_staged_(is_staged) {}

  __device__ int first() const { return first_; }
  __device__ int length() const { return length_; }

  __device__ void start_staging() const { staging().start(); }

  __device__ void finish_staging() const {
    staging().realign();
    if (margin() != 0) {
      __syncthreads();
    }
    const int middle = staging().packs;
    for (int edge = thread(); is_staged_ && edge < packs() - middle; edge += threads()) {
      const int pack = edge < margin() ? edge : edge + middle;
      fetch(source_, step_, length_, pack, 1, slots_ + pack);
    }
    wait_for_copies();
    __syncthreads();
  }

  __device__ void cut_at(const sampling::Cut<T>& cut) { cut_ = cut_.stricter(cut); }

  // Of token `index` of the row, which lies in this part.
  __device__ T operator[](int index) const {
    const int i = index - first_;
    const T logit = load_widened(is_staged_ ? reinterpret_cast<const scalar_t*>(slots_) + i
                                            : source_ + i * step_);
    return is_cut() && !cut_.keeps(logit, index) ? -kInfinity<T> : logit;
  }

  // Calls body(batch) for this thread's batches. With `skips`, it leaves out those that have no
  // logit from `least` up, which pays if few have.
  template <typename Body>
  __device__ void for_each(const Body& body, bool skips = false, T least = -kInfinity<T>) const {
    const sampling::Cut<T> cut = cut_;
    const int count = packs();
    const Packed nothing = Packed::generate([](int /*i*/) { return -kInfinity<T>; });
#pragma unroll 1
    for (int pack = thread(); pack < count; pack += kPacks * threads()) {
      const Packed* const own = slots_ + (is_staged_ ? pack : thread());
      if (!is_staged_) {
        fetch(source_, step_, length_, pack, kPacks, slots_ + thread());
      }
      std::array<Packed, kPacks> packed;
#pragma unroll
      for (int i = 0; i < kPacks; ++i) {
        packed[i] = nothing;
        if (pack + i * threads() < count) {
          packed[i] = own[i * threads()];
        }
      }
      const auto top = [&](int i) { return packed[i].max(); };
      if (skips && fold_tree<kPacks>(top, Max{}) < ::fmax(least, cut.logit)) {
        continue;
      }
      Batch batch{{}, first_ + pack * kWidth};
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        batch.logits[i] = packed[i / kWidth][i % kWidth];
      }
      if (is_cut()) {
        apply(cut, batch);
      }
      body(batch);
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
    for (int index = first_ + in_packs + thread(); index < first_ + length_; index += threads()) {
      store_narrowed(row + index, value((*this)[index], index));
    }
  }

  static __device__ int thread() { return static_cast<int>(threadIdx.x); }
  static __device__ int threads() { return static_cast<int>(blockDim.x); }

 private:
  __device__ int packs() const { return (length_ + kWidth - 1) / kWidth; }
  __device__ bool is_cut() const { return cut_.logit > -kInfinity<T>; }

  // Staging reads up to a pack beyond either end of a source that is not aligned.
  __device__ int margin() const { return misalignment<kWidth>(source_) != 0 ? 1 : 0; }

  __device__ Staging<scalar_t, kWidth> staging() const {
    const int middle = is_staged_ && step_ == 1 ? ::max(length_ / kWidth - 2 * margin(), 0) : 0;
    return {slots_ + margin(), source_ + margin() * kWidth, middle, thread(), threads()};
  }

  // Indices matter only in the batch that the cut's own falls into.
  static __device__ void apply(const sampling::Cut<T>& cut, Batch& batch) {
    const bool is_before = batch.index(kBatch - 1) <= cut.index;
    if (is_before || batch.first > cut.index) {
      const T least = is_before ? cut.logit : next_above(cut.logit);
#pragma unroll
      for (T& logit : batch.logits) {
        logit = logit >= least ? logit : -kInfinity<T>;
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      batch.logits[i] =
          cut.keeps(batch.logits[i], batch.index(i)) ? batch.logits[i] : -kInfinity<T>;
    }
  }

  // It is NaN for +inf.
  static __device__ T next_above(T value) {
    using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    const auto bits = reinterpret_bits<Bits>(value);
    return reinterpret_bits<T>(value == 0 ? Bits{1} : bits + (bits < 0 ? -1 : 1));
  }

  // Copies `count` of the thread's packs, from `pack` on.
  static __device__ __noinline__ void fetch(const scalar_t* source, int64_t step, int length,
                                            int pack, int count, Packed* target) {
    const bool is_aligned = step == 1 && misalignment<kWidth>(source) == 0;
#pragma unroll 1
    for (; count > 0; --count, pack += threads(), target += threads()) {
      const int first = pack * kWidth;
      if (is_aligned && first + kWidth <= length) {
        copy_async(shared_address(target), reinterpret_cast<const Packed*>(source) + pack);
      } else {
        *target = Packed::generate([&](int i) {
          return first + i < length ? load_widened(source + (first + i) * step) : -kInfinity<T>;
        });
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
