#pragma once

#include "native/alignment/Lattice.h"
#include "native/core/Targets.h"

namespace aten_ops::native::alignment {

// The integer arguments. Absent lengths have no data.
struct Given {
  Indices targets;  // by sequence and place; concatenated ones by place alone
  Indices frames;
  Indices labels;
  Indices ends;  // of concatenated targets: the running sum of `labels`
  bool allows_blank = false;
};

// The stage (see core/Team.h) that makes each sequence's Lattice, and fills its columns. It reports
// the bad indices that the host has not seen, and later stages trust what it writes.
struct Prepare {
  Lattices all;
  Given given;

  int64_t lines() const { return all.count; }
  int64_t width() const { return std::max(all.most_cells, all.frames); }

  template <typename Team>
  C10_DEVICE void operator()(Team& team, int64_t b) const {
    const int64_t frames = given.frames.data != nullptr ? given.frames(b) : all.frames;
    const int64_t count = given.labels.data != nullptr ? given.labels(b) : all.capacity;
    assert_target(frames, all.frames + 1, "aten_ops: an input length is out of range");
    assert_target(count, all.capacity + 1, "aten_ops: a target length is out of range");
    const int64_t start = all.is_concatenated ? given.ends(b) - count : 0;
    if (all.is_concatenated) {
      const char* const message = "aten_ops: a running sum of target_lengths is out of range";
      assert_target(start, all.capacity + 1, message);
      assert_target(start + count, all.capacity + 1, message);
      assert_target(b + 1 == all.count ? all.capacity - (start + count) : 0, 1,
                    "aten_ops: the number of targets past the sum of target_lengths is not 0");
    }
    const Lattice lattice{
        .frames = static_cast<int>(frames),
        .labels = static_cast<int>(count),
        .steps = static_cast<int>(all.is_transducer ? frames + count : frames),
        .groups = 0,
        .is_unusual = 0,
        .column = (all.is_concatenated ? start : b * all.capacity) + b * kSpareSlots};

    int* const labels = all.labels + lattice.column + 1;
    team.for_each(count, [&](int64_t u) {
      const int64_t label = given.targets(b, start + u);
      assert_target(label, all.classes, "aten_ops: a label in targets is out of range");
      assert_target(label == all.blank && !given.allows_blank ? 1 : 0, 1,
                    "aten_ops: the number of blanks in targets is not 0");
      labels[u] = static_cast<int>(label);
    });
    if (team.is_leader()) {
      labels[-1] = labels[count] = all.blank;
      all.each[b] = lattice;
    }
    if (all.sorted != nullptr && lattice.has_paths()) {
      team.sync();
      group(team, b, lattice);
    }
    team.sync();
    if (all.masks != nullptr) {
      write_masks(team, b, all.each[b]);
    }
  }

 private:
  template <typename Team>
  C10_DEVICE void write_masks(Team& team, int64_t b, const Lattice lattice) const {
    team.for_each(all.masks_per_sequence(), [&](int64_t word) {
      const int64_t first = word * GroupMask::kClasses;
      GroupMask mask{0, 0};
      for (int end = lattice.groups; mask.before < end;) {
        const int middle = (mask.before + end) / 2;
        all.class_of(lattice, middle) < first ? mask.before = middle + 1 : end = middle;
      }
      for (int group = mask.before;
           group < lattice.groups && all.class_of(lattice, group) < first + GroupMask::kClasses;
           ++group) {
        mask.bits |= 1U << (all.class_of(lattice, group) - first);
      }
      all.masks[b * all.masks_per_sequence() + word] = mask;
    });
  }

  // By counting, which takes less than the lattice does, as it has a step for each label.
  template <typename Team>
  C10_DEVICE void group(Team& team, int64_t b, const Lattice& lattice) const {
    const int* const labels = all.labels_of(lattice);
    int* const sorted = all.sorted + lattice.column;
    const int last = lattice.labels;
    team.for_each(last + 1, [&](int64_t u) {
      const int own = labels[u];
      const int place = static_cast<int>(u);
      int rank = 0;
      for (int other = 0; other <= last; ++other) {
        rank += labels[other] < own + (other < place ? 1 : 0) ? 1 : 0;
      }
      sorted[rank] = own;
      all.places[lattice.column + rank] = place;
    });
    team.sync();
    team.for_each(last + 1, [&](int64_t rank) {
      if (rank < last && sorted[rank] == sorted[rank + 1]) {
        return;
      }
      int index = 0;
      for (int before = 0; before < rank; ++before) {
        index += sorted[before] != sorted[before + 1] ? 1 : 0;
      }
      all.group_ends[lattice.column + index] = static_cast<int>(rank + 1);
      if (rank == last) {
        all.each[b].groups = index + 1;
      }
    });
  }
};

}  // namespace aten_ops::native::alignment
