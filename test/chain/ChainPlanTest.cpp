#include <gtest/gtest.h>

#include "native/chain/ChainPlan.h"

namespace aten_ops::test {
namespace {

using namespace native::chain;

ChainPlan plan(bool is_cuda, int64_t sequences, int64_t steps, int64_t states,
               Matrices matrices = {}) {
  return plan_chains({is_cuda, {sequences, steps, states}, 2, matrices});
}

TEST(ChainPlan, FewStatesStayInOneKernelAndManyShareAProduct) {
  for (const bool is_cuda : {false, true}) {
    EXPECT_EQ(plan(is_cuda, 60, 500, 70).strategy, Strategy::Resident);
    EXPECT_EQ(plan(is_cuda, 200, 50, 1000).strategy, Strategy::Stepped);
  }
}

TEST(ChainPlan, AMatrixThatIsUsedOnceGetsNoTable) {
  for (const bool is_cuda : {false, true}) {
    EXPECT_EQ(plan(is_cuda, 1, 2, 900).strategy, Strategy::Direct);
    EXPECT_EQ(plan(is_cuda, 40, 70, 70, {40, 69}).strategy, Strategy::Direct);
  }
}

TEST(ChainPlan, OnlyFewLongSequencesAreParallelOverTime) {
  EXPECT_EQ(plan(true, 2, 90000, 7).strategy, Strategy::Chunked);
  EXPECT_EQ(plan(true, 2000, 90000, 7).strategy, Strategy::Resident);
  EXPECT_EQ(plan(true, 2, 90, 7).strategy, Strategy::Resident);
}

TEST(ChainPlan, IsValidAndItsWorkspaceBoundedAtAnySize) {
  for (const int64_t sequences : {0, 1, 100, 100000}) {
    for (const int64_t steps : {1, 2, 300, 1000000}) {
      for (const int64_t states : {0, 1, 8, 64, 256, 257, 5000}) {
        const ChainPlan chosen = plan(true, sequences, steps, states);
        SCOPED_TRACE(testing::Message()
                     << sequences << 'x' << steps << 'x' << states << ": " << chosen);
        ASSERT_GE(std::min({chosen.chunk, chosen.trace_chunk, chosen.count_chunk}), 1);
        EXPECT_TRUE(chosen.strategy == Strategy::Stepped || chosen.strategy == Strategy::Direct ||
                    states <= kMaxResidentStates);
        const int64_t parts = sequences * steps / chosen.count_chunk;
        EXPECT_LE((parts - 1) * states * states, 1 << 21);
        // Transfer matrices take no more than the messages, or a fixed amount.
        const int64_t transfers = (steps - 1) / chosen.chunk * sequences * states * states;
        EXPECT_LE(transfers, std::max<int64_t>(sequences * steps * states, 1 << 22));
      }
    }
  }
}

}  // namespace
}  // namespace aten_ops::test
