#pragma once

#include <algorithm>

#include "native/chain/Arcs.h"
#include "native/chain/Arguments.h"
#include "native/chain/ChainPlan.h"
#include "native/chain/Views.h"

namespace aten_ops::native::chain {

// The arguments as the stages read them. It keeps alive what its views point to.
class Operands {
 public:
  // Also checks `lengths`, if they are on the CPU.
  explicit Operands(const Arguments& arguments, c10::ArrayRef<Scores> directions = {});

  const Chains& chains() const { return chains_; }
  at::ScalarType dtype() const { return dtype_; }
  c10::Device device() const { return options_.device(); }

  bool is_banded() const { return offsets_.count > 0; }
  const Offsets& offsets() const { return offsets_; }
  // The rows of a matrix of transitions, or its bands.
  int64_t height() const { return is_banded() ? offsets_.count : chains_.states; }

  // Of the transitions as they are shaped, and of those that differ in memory.
  Matrices matrices() const { return matrices_; }
  Matrices distinct_matrices() const;

  ChainPlan plan(const char* kernel, int directions, Matrices matrices, int order = 0) const;

  const Input& input(Score score) const { return inputs_[score][0]; }

  template <int Order>
  Field<Order> field(Score score) const {
    Field<Order> result;
    std::copy_n(inputs_[score].begin(), Order + 1, result.inputs.begin());
    return result;
  }

  template <int Order>
  StateScores<Order> state_scores() const {
    return {field<Order>(kEmissions), field<Order>(kStart), field<Order>(kEnd)};
  }

  // `tensor` has the leading dimensions of the emissions, or is undefined.
  Input beside_emissions(const at::Tensor& tensor);

  at::Tensor doubles(at::IntArrayRef shape) const;

  // Room that lives as long as this.
  template <typename T>
  T* allocate(int64_t count) {
    return static_cast<T*>(allocate_bytes(count * static_cast<int64_t>(sizeof(T))));
  }

 private:
  Input view(const at::Tensor& tensor, c10::ArrayRef<int> roles);
  void write_offsets(at::IntArrayRef given);
  void* allocate_bytes(int64_t bytes);

  at::ScalarType dtype_;
  at::TensorOptions options_;  // of workspaces
  bool is_batch_;
  Chains chains_;
  Offsets offsets_;
  Matrices matrices_;
  std::array<std::array<Input, kMaxOrder + 1>, 4> inputs_;
  c10::SmallVector<at::Tensor, 8> kept_;
};

// The memory of a new tensor. On the CPU this asks for huge pages, as the faults of small ones take
// a third of the time of a chain with bands.
void* to_fill(const at::Tensor& workspace);

}  // namespace aten_ops::native::chain
