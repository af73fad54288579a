#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include "native/losses/linear/Call.h"
#include "native/losses/linear/Plan.h"

// What forward and backward of the linear losses share on the host.
namespace aten_ops::native {

struct LinearArguments {
  at::Tensor input;
  at::Tensor weight;
  at::Tensor bias;
  at::Tensor index;
  at::Tensor shares;
  int64_t ignore_index;
  double temperature;
  std::optional<double> softcap;
  bool is_loss;
  std::optional<int64_t> workspace;
  bool may_borrow = false;  // see LinearProblem

  // The public operator.
  const char* op() const;
  LinearProblem problem() const;
  void check() const;
  void check_workspace(const std::optional<c10::SymInt>& kept) const;
  // That of a tensor with `width` numbers for each token.
  c10::SymDimVector shape_for(c10::SymInt width) const;
};

inline constexpr int64_t kRecordNumbers = sizeof(TokenRecord) / sizeof(double);

AnyMatrix any_matrix(const at::Tensor& matrix);

// out = a b, or out += a b, where either is in the compute type or the sum is rounded just once.
// See GemmKernel for `scales`.
void multiply(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, bool accumulates,
              const void* scales = nullptr);

// The arguments as the kernels take them. There is at least one token.
class LinearOperands {
 public:
  LinearOperands(const LinearArguments& arguments, const at::Tensor& record, int64_t kept,
                 bool is_backward);

  const LinearCall& call() const { return call_; }
  const LinearPlan& plan() const { return plan_; }
  const at::Tensor& input() const { return input_; }
  const at::Tensor& weight() const { return weight_; }
  const at::Tensor& chosen() const { return chosen_; }

  template <typename Work>
  void run(const Work& work, int64_t width) const {
    run_stage({work, width});
  }

  // Without `is_fused`, the logits pass through `logits`, a chunk at a time.
  void run_tiles(TileWork work, const at::Tensor& logits) const;

  // Calls body(piece) for pieces of about one size, and of at most `most` classes.
  static void for_each_piece(ClassRange range, int64_t most,
                             c10::function_ref<void(ClassRange)> body);

 private:
  void run_stage(const LinearStage& stage) const;

  at::Tensor input_;
  at::Tensor weight_;
  at::Tensor bias_;
  at::Tensor shares_;
  at::Tensor targets_;
  at::Tensor chosen_;
  LinearCall call_;
  LinearPlan plan_;
};

}  // namespace aten_ops::native
