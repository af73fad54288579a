#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>
#include <c10/macros/Macros.h>

#include <algorithm>
#include <cstdint>

// The alignments of a sequence are the paths through its lattice. Cell u stands for having passed u
// labels. A step leads from one boundary to the next, by a blank or by a label, and advances by at
// most one cell. Paths run from cell 0 of the first boundary to the last cell of the last one.
//
// In CTC a step is a frame. In a transducer it is an antidiagonal: cell u takes step s at frame
// s - u.
namespace aten_ops::native::alignment {

// Both ends are included.
struct Cells {
  int first;
  int last;

  C10_HOST_DEVICE int count() const { return last - first + 1; }
  C10_HOST_DEVICE bool contains(int cell) const { return first <= cell && cell <= last; }
};

// A row of a table has a guard on each side of its live cells, and a slot for CTC's blank.
inline constexpr int kSpareSlots = 4;

struct Lattice {
  int frames;
  int labels;
  int steps;
  int groups;      // how many classes occur among the labels and the blank
  int is_unusual;  // whether it has a score that its kind of number cannot take
  int64_t column;  // its place in the arrays that have an entry for each label

  // The steps in which a path does not advance.
  C10_HOST_DEVICE int slack() const { return steps - labels; }
  C10_HOST_DEVICE bool has_paths() const { return slack() >= 0; }

  // Those that both ends of the lattice can reach, if it has paths.
  C10_HOST_DEVICE Cells live(int boundary) const {
    return {std::max(0, boundary - slack()), std::min(boundary, labels)};
  }

  C10_HOST_DEVICE bool is_live(int boundary, int cell) const {
    return static_cast<unsigned>(cell) <= static_cast<unsigned>(labels) &&
           static_cast<unsigned>(boundary - cell) <= static_cast<unsigned>(slack());
  }

  C10_HOST_DEVICE int pitch() const { return std::clamp(slack(), 0, labels) + kSpareSlots; }
};

// An int64 or int32 tensor of one or two dimensions.
struct Indices {
  const void* data = nullptr;
  bool is_long = false;
  int64_t outer = 0;  // the strides
  int64_t inner = 0;

  C10_HOST_DEVICE int64_t operator()(int64_t i, int64_t j = 0) const {
    const int64_t offset = i * outer + j * inner;
    return is_long ? static_cast<const int64_t*>(data)[offset]
                   : static_cast<const int32_t*>(data)[offset];
  }
};

// Where a tensor has the row of each node. A node is a frame and, in a transducer, a cell.
struct NodeStrides {
  int64_t sequence = 0;
  int64_t frame = 0;
  int64_t cell = 0;

  C10_HOST_DEVICE int64_t operator()(int64_t b, int64_t t, int64_t u = 0) const {
    return b * sequence + t * frame + u * cell;
  }
};

// A row of classes for each node.
struct NodeRows {
  void* data = nullptr;
  c10::ScalarType dtype = c10::kFloat;
  NodeStrides nodes;
  int64_t step = 0;  // from one class to the next
};

// Which of 32 adjacent classes have a group, and how many groups come before those.
struct alignas(8) GroupMask {
  static constexpr int kClasses = 32;

  unsigned bits;
  int before;
};

// The lattices of a batch.
struct Lattices {
  c10::Device device = c10::kCPU;
  bool is_transducer = false;
  bool is_concatenated = false;
  int64_t count = 0;
  int frames = 0;      // with padding
  int capacity = 0;    // the labels that a sequence has room for
  int most_cells = 0;  // of a lattice that has paths, as far as the host knows
  int classes = 0;
  int blank = 0;
  NodeRows scores;

  Lattice* each = nullptr;
  // These are by column. A blank stands before a sequence's labels, and another after them.
  int* labels = nullptr;
  // Only for CTC's gradient. A stable sort of the labels and the blank after them: their classes,
  // their places before the sort, and where each group of one class ends.
  int* sorted = nullptr;
  int* places = nullptr;
  int* group_ends = nullptr;
  GroupMask* masks = nullptr;  // by sequence, for the GPU's gradient

  C10_HOST_DEVICE int masks_per_sequence() const { return (classes - 1) / GroupMask::kClasses + 1; }

  C10_HOST_DEVICE int class_of(const Lattice& lattice, int64_t group) const {
    return sorted[lattice.column + group_ends[lattice.column + group] - 1];
  }

  C10_HOST_DEVICE int steps() const { return is_transducer ? frames + capacity : frames; }
  C10_HOST_DEVICE int nodes_per_frame() const { return is_transducer ? capacity + 1 : 1; }

  C10_HOST_DEVICE int64_t columns() const {
    return (is_concatenated ? capacity : count * capacity) + count * kSpareSlots;
  }

  C10_HOST_DEVICE const int* labels_of(const Lattice& lattice) const {
    return labels + lattice.column + 1;
  }

  // Whether CTC may go from the label before `cell` straight to the one after it.
  C10_HOST_DEVICE bool skips(const Lattice& lattice, int cell) const {
    return labels_of(lattice)[cell - 1] != labels_of(lattice)[cell];
  }
};

}  // namespace aten_ops::native::alignment
