#pragma once

#include "native/cpu/Fold.h"
#include "native/cpu/rows/TilePlan.h"

namespace aten_ops::native::cpu::inline CPU_CAPABILITY {

// A sum, and by how much a value has exceeded a bound.
template <typename Sum, typename V>
struct Tested {
  Sum sum;
  V excess;

  template <typename Function>
  friend Tested componentwise(const Function& function, const Tested& x) {
    return {native::componentwise(function, x.sum), function(x.excess)};
  }
};

template <typename Sum, typename V>
Tested(Sum, V) -> Tested<Sum, V>;

// The elements of a slice in one operand. Across rows, its vectors start `step` elements apart.
template <typename Value, Direction Way>
struct Elements {
  Value* data = nullptr;
  int64_t step = 1;

  // The vector that starts at index j of the row.
  Value* at(int64_t j) const { return data + (Way == Direction::Along ? j : j * step); }
};

// See core/RowOp.h. The loops take their functors by value, so that stores cannot alias what they
// hold. `Stored` is the type of the elements in its buffers, and T the type that it computes in.
template <typename Stored, int Inputs, Direction Way>
class Slice {
  using T = at::opmath_type<Stored>;
  using Sources = std::array<Elements<const Stored, Way>, Inputs>;

 public:
  int64_t origin;
  bool is_whole;

  Slice(int64_t start, int64_t length, bool is_whole_row, Sources inputs,
        Elements<Stored, Way> output, Elements<T, Way> kept)
      : origin(start),
        is_whole(is_whole_row),
        length_(length),
        inputs_(inputs),
        output_(output),
        kept_(kept) {}

  Vec<T> max() const {
    return max([](Vec<T> /*j*/, auto... x) { return (x + ...); });
  }

  template <typename Term>
  Vec<T> max(const Term& term) const {
    return reduce(-kLargest<T>, terms(term), Max{});
  }

  template <typename Term>
  auto sum(const Term& term) const {
    return reduce(T(0), terms(term), Plus{});
  }

  // In one pass, as the loads take most of the time.
  template <typename Term>
  auto sum_and_test(const Term& term, T least, bool& exceeds) const {
    const auto both = [=](Vec<T> j, auto... x) {
      return Tested{term(j, x...), std::array{x...}.back() - Vec<T>(least)};
    };
    auto lanes = fold_lanes(T(0), terms(both), [](const auto& a, const auto& b) {
      return Tested{Plus{}(a.sum, b.sum), Max{}(a.excess, b.excess)};
    });
    exceeds = any_of(lanes.excess);
    return meet(lanes.sum, Plus{});
  }

  template <typename Value>
  void map(const Value& value) const {
    write(terms(value));
  }

  // The same, where `usual` gives the same bits for less, except at the index `special`.
  template <typename Value, typename Usual>
  void map(const Value& value, const Usual& usual, const Vec<T>& special) const {
    if constexpr (kAlong) {
      map(usual);
      const auto index = static_cast<int64_t>(lanes_of(special)[0]);
      if (0 <= index && index < length_) {
        const int64_t at = std::min(index, length_ - kStride);
        store_narrowed(output_.at(at), apply(value, inputs_, at));
      }
    } else {
      map(value);
    }
  }

  // As sum, and remembers the terms for scale_kept: that saves computing a costly term twice.
  template <typename Term>
  Vec<T> sum_and_keep(const Term& term) {
    has_kept_ = true;
    return reduce(
        T(0),
        [=, inputs = inputs_, kept = kept_](int64_t at) {
          const Vec<T> value = apply(term, inputs, at);
          value.store(kept.at(at));
          return value;
        },
        Plus{});
  }

  // False for a part of a split row, which is loaded anew for writing.
  bool has_kept() const { return has_kept_; }

  void scale_kept(const Vec<T>& factor) const {
    write([=, kept = kept_](int64_t at) { return Vec<T>::loadu(kept.at(at)) * factor; });
  }

 private:
  static constexpr bool kAlong = Way == Direction::Along;
  static constexpr int64_t kStride = kAlong ? kLanes<T> : 1;  // in the row, from vector to vector

  int64_t whole_vectors() const { return kAlong ? length_ / kLanes<T> : length_; }
  // A ragged end is covered by one more vector, which overlaps the one before it.
  int64_t ragged() const { return kAlong ? length_ % kLanes<T> : 0; }

  template <typename Function>
  static auto apply(const Function& function, const Sources& inputs, int64_t at) {
    const Vec<T> j = kAlong ? Vec<T>(static_cast<T>(at)) + Vec<T>::arange(T(0), T(1))
                            : Vec<T>(static_cast<T>(at));
    static_assert(Inputs <= 2);
    if constexpr (Inputs == 1) {
      return function(j, load_widened(inputs[0].at(at)));
    } else {
      return function(j, load_widened(inputs[0].at(at)), load_widened(inputs[1].at(at)));
    }
  }

  template <typename Function>
  auto terms(const Function& function) const {
    return [=, inputs = inputs_](int64_t at) { return apply(function, inputs, at); };
  }

  // vector(at) starts at that index of the row.
  template <typename Vector, typename Combine>
  auto reduce(T identity, const Vector& vector, const Combine& combine) const {
    return meet(fold_lanes(identity, vector, combine), combine);
  }

  template <typename Vector, typename Combine>
  auto fold_lanes(T identity, const Vector& vector, const Combine& combine) const {
    auto result =
        fold(whole_vectors(), identity, [=](int64_t i) { return vector(i * kStride); }, combine);
    if (ragged() > 0) {
      const Vec<T> is_new =
          Vec<T>::arange(T(0), T(1)) >= Vec<T>(static_cast<T>(kLanes<T> - ragged()));
      const auto only_new = [&](const Vec<T>& x) { return Vec<T>::blendv(identity, x, is_new); };
      result = combine(result, componentwise(only_new, vector(length_ - kLanes<T>)));
    }
    return result;
  }

  // Along a row, the lanes hold shares of one result.
  template <typename Vectors, typename Combine>
  static Vectors meet(const Vectors& vectors, const Combine& combine) {
    const auto each = [&](const Vec<T>& x) { return kAlong ? reduce_lanes(x, combine) : x; };
    return componentwise(each, vectors);
  }

  template <typename Vector>
  [[gnu::flatten]] void write(const Vector vector) const {
    const Elements<Stored, Way> output = output_;
    const auto store = [&](int64_t at) { store_narrowed(output.at(at), vector(at)); };
    const int64_t last = length_ - kStride;
    int64_t at = 0;
    // A store across two cache lines takes several times as long, so only the ends make those.
    const auto phase = reinterpret_cast<uintptr_t>(output.data) / sizeof(Stored) % kLanes<T>;
    if (kAlong && phase != 0 && last > 2 * kLanes<T>) {
      store(0);
      at = kLanes<T> - static_cast<int64_t>(phase);
    }
    for (; at < last; at += kStride) {
      store(at);
    }
    store(last);
  }

  int64_t length_;
  Sources inputs_;
  Elements<Stored, Way> output_;
  Elements<T, Way> kept_;
  bool has_kept_ = false;
};

}  // namespace aten_ops::native::cpu::inline CPU_CAPABILITY
