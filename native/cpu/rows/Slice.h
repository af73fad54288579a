#pragma once

#include "native/cpu/Fold.h"
#include "native/cpu/rows/TilePlan.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// See core/RowOp.h. The loops take their functors by value, so that stores cannot alias what they
// hold.
template <typename T, int Inputs, Direction Way>
class Slice {
 public:
  int64_t origin;

  // The buffers are contiguous. `kept` has room for whole vectors.
  Slice(int64_t start, int64_t length, std::array<const T*, Inputs> inputs, T* output, T* kept)
      : origin(start), length_(length), inputs_(inputs), output_(output), kept_(kept) {}

  Vec<T> max() const {
    return max([](Vec<T> /*j*/, auto... x) { return (x + ...); });
  }

  template <typename Term>
  Vec<T> max(const Term& term) const {
    return reduce(-kLargest<T>, terms(term), Max{});
  }

  template <typename Term>
  Vec<T> sum(const Term& term) const {
    return reduce(T(0), terms(term), Plus{});
  }

  template <typename Value>
  void map(const Value& value) const {
    write(terms(value));
  }

  // As sum, and remembers the terms for scale_kept: that saves computing a costly term twice.
  template <typename Term>
  Vec<T> sum_and_keep(const Term& term) {
    has_kept_ = true;
    return reduce(
        T(0),
        [=, inputs = inputs_, kept = kept_](int64_t i, int64_t at) {
          const Vec<T> value = apply(term, inputs, at);
          value.store(kept + i * kLanes<T>);
          return value;
        },
        Plus{});
  }

  // False for a part of a split row, which is loaded anew for writing.
  bool has_kept() const { return has_kept_; }

  void scale_kept(const Vec<T>& factor) const {
    write([=, kept = kept_](int64_t i, int64_t /*at*/) {
      return Vec<T>::loadu(kept + i * kLanes<T>) * factor;
    });
  }

 private:
  static constexpr bool kAlong = Way == Direction::Along;

  int64_t whole_vectors() const { return kAlong ? length_ / kLanes<T> : length_; }
  // A ragged end is covered by one more vector, which overlaps the one before it.
  int64_t ragged() const { return kAlong ? length_ % kLanes<T> : 0; }

  template <typename Function>
  static Vec<T> apply(const Function& function, const std::array<const T*, Inputs>& inputs,
                      int64_t at) {
    const int64_t index = kAlong ? at : at / kLanes<T>;
    const Vec<T> j = kAlong ? Vec<T>(static_cast<T>(index)) + Vec<T>::arange(T(0), T(1))
                            : Vec<T>(static_cast<T>(index));
    static_assert(Inputs <= 2);
    if constexpr (Inputs == 1) {
      return function(j, Vec<T>::loadu(inputs[0] + at));
    } else {
      return function(j, Vec<T>::loadu(inputs[0] + at), Vec<T>::loadu(inputs[1] + at));
    }
  }

  template <typename Function>
  auto terms(const Function& function) const {
    return [=, inputs = inputs_](int64_t /*i*/, int64_t at) { return apply(function, inputs, at); };
  }

  // vector(i, at) is the i-th vector, which starts `at` values into the buffers.
  template <typename Vector, typename Combine>
  Vec<T> reduce(T identity, const Vector& vector, const Combine& combine) const {
    Vec<T> result = fold(
        whole_vectors(), identity, [=](int64_t i) { return vector(i, i * kLanes<T>); }, combine);
    if constexpr (kAlong) {
      if (ragged() > 0) {
        const Vec<T> is_new =
            Vec<T>::arange(T(0), T(1)) >= Vec<T>(static_cast<T>(kLanes<T> - ragged()));
        const Vec<T> last = vector(whole_vectors(), length_ - kLanes<T>);
        result = combine(result, Vec<T>::blendv(identity, last, is_new));
      }
      return at::vec::vec_reduce_all<T>(combine, result);
    }
    return result;
  }

  template <typename Vector>
  [[gnu::flatten]] void write(const Vector vector) const {
    T* const output = output_;
    const int64_t count = whole_vectors();
    for (int64_t i = 0; i < count; ++i) {
      vector(i, i * kLanes<T>).store(output + i * kLanes<T>);
    }
    if (ragged() > 0) {
      vector(count, length_ - kLanes<T>).store(output + length_ - kLanes<T>);
    }
  }

  int64_t length_;
  std::array<const T*, Inputs> inputs_;
  T* output_;
  T* kept_;
  bool has_kept_ = false;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
