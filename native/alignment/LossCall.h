#pragma once

#include "native/alignment/Lattice.h"

// The operands of the kernels behind ctc_loss and rnnt_loss, on either device.
namespace aten_ops::native::alignment {

// The record of a node, whose fields are adjacent. Its log-probabilities are its scores less the
// first two. Only a transducer has the last two, which hold the scores of its moves, until their
// posteriors replace them.
enum Field : uint8_t { kTop, kLogSum, kBlank, kLabel };

constexpr int fields_per_node(bool is_transducer) {
  return (is_transducer ? kLabel : kLogSum) + 1;
}

// In place of the label that leaves a node.
inline constexpr int kPadding = -1;

// Pointers are to contiguous numbers of the compute type.
struct LossCall {
  Lattices all;
  bool normalize = false;
  bool zero_infinity = false;
  bool is_per_label = false;  // whether each loss is divided by its number of labels
  bool keeps_posteriors = false;

  void* losses = nullptr;
  // Of each sequence's gradient: 0 where the loss is infinite, and NaN where it is NaN.
  void* factors = nullptr;
  NodeStrides nodes;  // of what has one entry for each node
  void* record = nullptr;
  void* posteriors = nullptr;  // CTC's, if its loss is finite, of each group at each frame

  // For the row operators, an entry for each node. The tag is the label that leaves the node, or
  // the blank if none does, or kPadding. In backward, the scale multiplies the node's gradient.
  int* tags = nullptr;
  void* scales = nullptr;
  const void* grads = nullptr;  // of the losses
  int64_t grad_stride = 0;

  template <typename T>
  C10_DEVICE T scale_of(int64_t b) const {
    const T factor = static_cast<const T*>(factors)[b];
    const T grad = static_cast<const T*>(grads)[b * grad_stride];
    return factor == 0 || grad == 0 ? 0 : factor * grad;
  }

  template <typename T>
  C10_DEVICE T* record_of(int64_t b, int t, int u = 0) const {
    return static_cast<T*>(record) + nodes(b, t, u) * fields_per_node(all.is_transducer);
  }

  template <typename T>
  C10_DEVICE T* posteriors_of(int64_t b, const Lattice& lattice, int64_t t) const {
    return static_cast<T*>(posteriors) +
           (all.is_concatenated ? lattice.column * all.frames + t * lattice.groups
                                : (b * all.frames + t) * std::min(all.classes, all.capacity + 1));
  }
};

}  // namespace aten_ops::native::alignment
