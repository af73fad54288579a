#pragma once

#include "native/alignment/LossCall.h"
#include "native/alignment/Recursion.h"

namespace aten_ops::native::alignment {

enum Direction : uint8_t { kForward, kBackward };

// A loss's workspace for one lattice. Each boundary has a row for each state in each direction, and
// rows for the moves of the step after it. A row holds the live cells and is indexed by cell. If
// the slack is less than the labels, each row starts a cell later than the one before. Either way,
// a cell's slots are evenly spaced.
template <typename Topology, typename Stored>
class Tables {
  static constexpr int kMoveRows = Topology::kIsTransducer ? 2 : 1;

 public:
  static C10_HOST_DEVICE int rows_per_boundary(const LossCall& call) {
    return kMoveRows + (call.keeps_posteriors ? 2 : 1) * Topology::kStates;
  }

  static int64_t slots(const LossCall& call, const Lattice& lattice) {
    return (lattice.steps + int64_t{1}) * rows_per_boundary(call) * lattice.pitch();
  }

  // The slots before those of sequence b, if the workspace holds all of the batch. The host need
  // not know their lengths.
  static C10_HOST_DEVICE int64_t slots_before(const LossCall& call, int64_t b, int64_t column) {
    const Lattices& all = call.all;
    const int64_t pitch = std::min(all.capacity, all.frames) + kSpareSlots;
    return (all.steps() + int64_t{1}) * rows_per_boundary(call) *
           (all.is_concatenated ? column : b * pitch);
  }

  C10_DEVICE Tables(const LossCall& call, const Lattice& lattice, Stored* slots)
      : slots_(slots),
        pitch_(lattice.pitch()),
        stride_(rows_per_boundary(call) * pitch_),
        skew_(lattice.slack() < lattice.labels ? 1 : 0),
        first_(skew_ * lattice.slack() + 1) {}

  C10_DEVICE Stored* labels(int step) const { return row(step, 0); }

  C10_DEVICE Stored& blank(int step, int cell) const {
    return Topology::kIsTransducer ? row(step, 1)[cell]
                                   : slots_[int64_t{step} * stride_ + pitch_ - 1];
  }

  C10_DEVICE Stored* states(Direction direction, int boundary, int state) const {
    return row(boundary, kMoveRows + direction * Topology::kStates + state);
  }

 private:
  C10_DEVICE Stored* row(int boundary, int index) const {
    return slots_ + (index * pitch_ + first_) + int64_t{boundary} * (stride_ - skew_);
  }

  Stored* slots_;
  int pitch_;
  int stride_;
  int skew_;
  int first_;
};

}  // namespace aten_ops::native::alignment
