#include "native/chain/Chain.h"
#include "native/chain/ChainPaths.h"
#include "test/chain/Fixture.h"

namespace aten_ops::test {
namespace {

using Sums = native::Chain<true>;
using Paths = native::ChainPaths<true>;

class ChainArguments : public ChainTest {
 protected:
  static void expect_refused(const Chain& chain, std::vector<std::string> fragments) {
    fragments.emplace_back("aten_ops::chain_");
    for (const Operator& op : std::vector<Operator>{log_partition, marginals, best_scores}) {
      EXPECT_TRUE(throws([&] { op(chain); }, fragments));
    }
  }
};

TEST_P(ChainArguments, ScoresMustFitTheEmissions) {
  const at::Tensor e = random({2, 5, 3});
  const at::Tensor a = random({3, 3});
  expect_refused({random({3}), a}, {"emissions", "(B, T, S) or (T, S)", "got [3]"});
  expect_refused({random({2, 0, 3}), a}, {"emissions", "at least 1 step", "[2, 0, 3]"});
  for (const Shape& shape : {Shape{3}, {3, 4}, {1, 3}, {4, 3, 3}, {2, 5, 3, 3}, {1, 2, 4, 3, 3}}) {
    expect_refused({e, random(shape)},
                   {"transitions", "(B, T - 1, S, S)", c10::str("got ", at::IntArrayRef(shape))});
  }
  expect_refused({e, random({4, 3, 3})}, {"for the steps are (1, T - 1, S, S)"});
  expect_refused({e[0], random({5, 3, 3})}, {"transitions", "(S, S) or (T - 1, S, S)", "[5, 3]"});
  expect_refused({e, a, random({1})}, {"start", "(S) or (B, S)", "got [1]"});
  expect_refused({e, a, {}, random({3, 3})}, {"end", "got [3, 3]"});
  expect_refused({e[0], a, random({1, 3})}, {"start", "(S) for", "got [1, 3]"});

  expect_refused({e.to(at::kLong), a.to(at::kLong)}, {"emissions", "Long"});
  expect_refused({e, a.to(at::kDouble)}, {"transitions", "Double"});
  expect_refused({e, a, {}, a[0].to(at::kHalf)}, {"end", "Half"});
  expect_refused({e, is_cuda() ? a.cpu() : a.to(at::kMeta)}, {"transitions", "device"});
}

TEST_P(ChainArguments, LengthsMustBeIntegersInRange) {
  const auto with_lengths = [](const at::Tensor& lengths) {
    return Chain{random({2, 5, 3}), random({3, 3}), {}, {}, lengths};
  };
  expect_refused(with_lengths(vector({5, 5})), {"lengths", "Long or Int", "Float"});
  expect_refused(with_lengths(indices({5})), {"lengths", "[2]", "got [1]"});
  for (const int64_t bad : {int64_t{-1}, int64_t{6}, (int64_t{1} << 32) + 1}) {
    expect_refused(with_lengths(indices({5, bad}).cpu()),
                   {"lengths", "[0, 5]", c10::str("got ", bad), "sequence 1"});
  }
}

TEST_P(ChainArguments, PrivateOperatorsCheckTheirsToo) {
  const Chain chain{random({2, 5, 3}), random({3, 3})};
  const at::Tensor messages = std::get<1>(chain.call(Sums::forward));
  const at::Tensor grad = random({2});
  const at::Tensor paths = best_paths(chain);
  constexpr std::array kWanted{true, true, false, false};
  EXPECT_TRUE(throws([&] { chain.call(Sums::backward, random({3}), messages, kWanted); },
                     {"grad", "got [3]"}));
  EXPECT_TRUE(
      throws([&] { chain.call(Sums::backward, grad, messages[0], kWanted); }, {"messages"}));
  EXPECT_TRUE(throws(
      [&] { chain.call(Sums::backward, grad, messages, std::array{true, true, true, true}); },
      {"start", "absent"}));
  const std::optional<at::Tensor> none;
  EXPECT_TRUE(throws(
      [&] {
        chain.call(Sums::derivative, grad, none, grad, none, none, none, none, none, none,
                   std::array<bool, 5>{true});
      },
      {"direction", "[3, 3]", "got [2]"}));
  EXPECT_TRUE(throws([&] { chain.call(Paths::score, paths.t()); }, {"paths", "got [5, 2]"}));
  EXPECT_TRUE(throws([&] { chain.call(Paths::score_backward, grad, paths.to(at::kInt), kWanted); },
                     {"paths", "Int"}));
}

using ChainDeathTest = ChainTest;

TEST_P(ChainDeathTest, LengthOrStateOutOfRangeIsNamed) {
  Chain chain{random({1, 2, 3}), random({3, 3})};
  expect_bad_index([&] { chain.call(Paths::score, indices({0, 3}).view({1, 2})).cpu(); },
                   "each of tags", {"tags", "[0, 3)", "got 3 in sequence 0"});
  chain.lengths = indices({(int64_t{1} << 32) + 1});
  expect_bad_index([&] { log_partition(chain).cpu(); }, "each of lengths", {"lengths", "[0, 2]"});
}

INSTANTIATE_OP_TESTS(ChainArguments, {at::kCPU, at::kCUDA}, {at::kFloat});
INSTANTIATE_OP_TESTS(ChainDeathTest, {at::kCPU, at::kCUDA}, {at::kFloat});

}  // namespace
}  // namespace aten_ops::test
