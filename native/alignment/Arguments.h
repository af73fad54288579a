#pragma once

#include <ATen/core/Tensor.h>

#include "native/alignment/NodeStages.h"

namespace aten_ops::native::alignment {

// What differs between the arguments of the three operators.
struct Signature {
  const char* op;
  const char* scores;  // the names of two arguments
  const char* lengths;
  const char* shape;  // of the scores
  int rank;
  int sequence_dim;  // the frames have the other of the first two
};

inline constexpr Signature kCtc{"ctc_loss", "logits", "input_lengths", "(T, B, V) or (T, V)", 3, 1};
inline constexpr Signature kTransducer{"rnnt_loss",        "logits", "logit_lengths",
                                       "(B, T, U + 1, V)", 4,        0};
inline constexpr Signature kBestPath{"forced_align",        "log_probs", "input_lengths",
                                     "(B, T, V) or (T, V)", 3,           0};

void check_rank(const Signature& signature, const at::Tensor& scores);

// The arguments of a batch, checked as far as that needs no data.
struct Arguments {
  // Either of the lengths may be undefined.
  Arguments(const Signature& of, at::Tensor given_scores, at::Tensor given_targets,
            at::Tensor given_frames, at::Tensor given_labels, int64_t given_blank);

  bool is_transducer() const { return signature.rank == kTransducer.rank; }
  bool is_concatenated() const { return targets.dim() == 1; }
  c10::SymInt sequences() const { return scores.sym_size(signature.sequence_dim); }
  c10::SymInt frames() const { return scores.sym_size(1 - signature.sequence_dim); }

  // `tensor` has the leading dimensions of the scores.
  NodeStrides node_strides(const at::Tensor& tensor) const;
  NodeRows node_rows(const at::Tensor& tensor, void* data) const;

  const Signature& signature;
  at::Tensor scores;
  at::Tensor targets;
  at::Tensor input_lengths;
  at::Tensor target_lengths;
  int64_t blank;
};

// The stage that prepares a batch's lattices on its device, and the memory that it points to.
class Preparation {
 public:
  struct Needs {
    bool groups = false;
    bool masks = false;
    bool allows_blank = false;  // as a label
  };

  // Throws for a bad index on the CPU.
  Preparation(const Arguments& arguments, Needs needs);

  const Prepare& stage() const { return stage_; }

 private:
  Prepare stage_;
  std::array<at::Tensor, 5> kept_;
};

void run(c10::Device device, const AnyStage& stage);

}  // namespace aten_ops::native::alignment
