#include "aten_ops/chain.h"
#include "test/chain/Reference.h"
#include "test/support/Derivatives.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

TEST_P(HugeTensor, ChainsOfMoreThan2To31Elements) {
  if (!has_gigabytes(72)) {
    return;
  }
  constexpr int64_t kSequences = (1 << 21) + 77;
  const Chain chain{random({64, 16}).expand({kSequences, 64, 16}), random({16, 16}),
                    random({kSequences, 16}, 5)};
  const at::Tensor ends = indices({0, kSequences / 2, kSequences - 1});
  const auto expected = reference::recurse_chain(
      {chain.emissions.slice(0, 0, 3), chain.transitions, chain.start.index_select(0, ends)},
      full({3}, 1));
  EXPECT_TRUE(matches(chain.call(chain_marginals).index_select(0, ends), expected.marginals));
  EXPECT_TRUE(
      matches(chain.call(chain_log_partition).index_select(0, ends), expected.log_partition));
  EXPECT_TRUE(std::get<1>(chain.call(chain_viterbi))
                  .index_select(0, ends)
                  .cpu()
                  .equal(expected.best_paths));

  Chain differentiated = chain;
  differentiated.emissions = leaf(chain.emissions);
  const auto ends_of_gradient = [&](const at::Tensor& y) {
    return gradients(y, differentiated.emissions, full({kSequences}, 1))[0].index_select(0, ends);
  };
  EXPECT_TRUE(
      matches(ends_of_gradient(differentiated.call(chain_log_partition)), expected.gradients[0]));
  EXPECT_TRUE(matches(ends_of_gradient(std::get<0>(differentiated.call(chain_viterbi))),
                      expected.best_gradients[0]));
}

}  // namespace
}  // namespace aten_ops::test
