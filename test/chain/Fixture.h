#pragma once

#include "native/chain/ChainPlan.h"
#include "test/chain/Reference.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {

// What comes nearest to `plan` of those that can run the problem.
native::chain::ChainPlan adapted(native::chain::ChainPlan plan,
                                 const native::chain::ChainProblem& problem);

// What the tests of the chain operators share.
class ChainTest : public OpTest {
 protected:
  using Reference = reference::ChainResults (*)(const Chain&, const at::Tensor&);
  using Operator = std::function<at::Tensor(const Chain&)>;

  // With shared transitions, start and end. Only the first sequence is sure to have all steps.
  static Chain random_chain(int64_t sequences, int64_t steps, int64_t states, double deviation = 1);
  // Each state may stay, or go on to one of the next two.
  static Chain left_to_right(const Chain& chain);
  // One for each sequence, and none of them near zero.
  static at::Tensor random_grad(const Chain& chain);

  // Runs `body` under the plan that is picked, and then with each strategy forced if it applies.
  static void under_each_plan(const Chain& chain, const std::function<void()>& body);

  // All three operators and their gradients, under each plan.
  static void check(const Chain& chain, Reference solve = reference::recurse_chain);

  // The result, and a gradient for each of the scores that is present.
  static std::pair<at::Tensor, std::array<at::Tensor, 4>> differentiate(const Operator& op,
                                                                        const Chain& chain,
                                                                        const at::Tensor& grad);

  static at::Tensor log_partition(const Chain& chain);
  static at::Tensor marginals(const Chain& chain);
  static at::Tensor best_scores(const Chain& chain);
  static at::Tensor best_paths(const Chain& chain);
};

}  // namespace aten_ops::test
