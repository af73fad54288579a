#include "native/alignment/LatticeLoss.h"
#include "test/alignment/Fixture.h"

namespace aten_ops::test {
namespace {

class AlignmentArguments : public AlignmentTest {
 protected:
  using Change = std::function<void(Alignment&)>;

  // Each operator refuses 2 sequences of 5 frames, 3 labels and 4 classes, after the change.
  static void expect_refused(const Change& change, std::vector<std::string> fragments) {
    const auto changed = [&](const Shape& shape) {
      Alignment alignment = filling(random(shape), 3);
      change(alignment);
      return alignment;
    };
    fragments.emplace_back("ctc_loss: ");
    EXPECT_TRUE(throws([&] { changed({2, 5, 4}).losses(); }, fragments));
    fragments.back() = "rnnt_loss: ";
    EXPECT_TRUE(throws([&] { changed({2, 5, 4, 4}).losses(); }, fragments));
    fragments.back() = "forced_align: ";
    EXPECT_TRUE(throws([&] { changed({2, 5, 4}).best_paths(); }, fragments));
  }

  static void expect_bad(const Change& change, const char* assertion,
                         const std::vector<std::string>& fragments) {
    Alignment alignment = filling(random({2, 5, 4}), 3);
    change(alignment);
    expect_bad_index([&] { alignment.losses().cpu(); }, assertion, fragments);
  }
};

TEST_P(AlignmentArguments, ShapesAndDtypes) {
  expect_refused([](Alignment& a) { a.scores = a.scores.to(at::kLong); }, {"Long"});
  expect_refused([](Alignment& a) { a.targets = a.targets.to(at::kFloat); }, {"targets", "Float"});
  expect_refused([](Alignment& a) { a.frames = a.frames.to(at::kFloat); }, {"_lengths", "Float"});
  expect_refused([](Alignment& a) { a.labels = a.labels.to(at::kMeta); },
                 {"target_lengths", "device"});
  expect_refused([](Alignment& a) { a.targets = a.targets.slice(0, 1); },
                 {"targets", "got [1, 3]"});
  expect_refused([](Alignment& a) { a.frames = indices({5}); }, {"_lengths", "[2]", "got [1]"});
  expect_refused([](Alignment& a) { a.labels = a.labels[0]; }, {"target_lengths", "got []"});
  expect_refused([](Alignment& a) { a.blank = 4; }, {"blank", ", 4), but got 4"});
  expect_refused([](Alignment& a) { a.blank = -5; }, {"blank", "got -5"});

  const Alignment given = filling(random({2, 5, 4, 4}), 3);
  const at::Tensor& x = given.scores;
  const at::Tensor& targets = given.targets;
  const at::Tensor& frames = given.frames;
  const at::Tensor& labels = given.labels;
  EXPECT_TRUE(throws([&] { ctc_loss(x, targets, frames, labels); }, {"(T, B, V)", "[2, 5, 4, 4]"}));
  EXPECT_TRUE(throws([&] { rnnt_loss(x[0], targets, frames, labels); }, {"(B, T, U + 1, V)"}));
  EXPECT_TRUE(throws([&] { forced_align(x, targets); }, {"log_probs", "(B, T, V)"}));
  EXPECT_TRUE(throws([&] { rnnt_loss(x.slice(2, 1), targets, frames, labels); },
                     {"targets", "[2, 2]", "got [2, 3]"}));
  EXPECT_TRUE(
      throws([&] { rnnt_loss(x, targets, frames, labels, 0, "max"); }, {"reduction", "max"}));
  const at::Tensor endless = full({1, 1, 4}, 0).expand({2, 1 << 30, 4});
  EXPECT_TRUE(
      throws([&] { forced_align(endless.slice(0, 0, 0), targets.slice(0, 0, 0)); }, {"2^30"}));
}

TEST_P(AlignmentArguments, IndicesOnTheCpuAreCheckedAtOnce) {
  for (const int64_t bad : {int64_t{-1}, int64_t{6}, (int64_t{1} << 32) + 1}) {
    const std::string got = c10::str("got ", bad);
    expect_refused([&](Alignment& a) { a.frames = indices({5, bad}).cpu(); },
                   {"_lengths", "[0, 5]", got, "sequence 1"});
    expect_refused([&](Alignment& a) { a.labels = indices({3, bad}).cpu(); },
                   {"target_lengths", "[0, 3]", got, "sequence 1"});
  }
  for (const int64_t bad : {int64_t{-1}, int64_t{0}, int64_t{4}, (int64_t{1} << 32) + 1}) {
    const auto change = [&](Alignment& a) {
      a.targets = indices({1, 2, 3, 1, 2, bad}).view({2, 3}).cpu();
      a.labels = a.labels.cpu();
    };
    expect_refused(change,
                   {"[0, 4) and not the blank, 0", c10::str("got ", bad), "place 2 of sequence 1"});
  }
}

TEST_P(AlignmentArguments, IndicesOnTheDeviceAreReportedToo) {
  expect_bad([](Alignment& a) { a.frames[1] = 6; }, "an input length", {"input_lengths", "got 6"});
  expect_bad([](Alignment& a) { a.labels[1] = -1; }, "a target length",
             {"target_lengths", "got -1"});
  expect_bad([](Alignment& a) { a.targets[1][2] = 4; }, "a label in targets", {"got 4"});
  expect_bad([](Alignment& a) { a.targets[1][2] = 0; }, "blanks in targets", {"not the blank"});
  for (const int64_t size : {5, 7}) {
    expect_bad([&](Alignment& a) { a.targets = indices({1}).repeat(size); },
               "sum of target_lengths", {"add up", c10::str(size, ", but got 6")});
  }
}

TEST_P(AlignmentArguments, BackwardChecksWhatForwardKept) {
  using Loss = native::LatticeLoss<true>;
  const Alignment a = filling(random({2, 5, 4, 4}), 3);
  const auto [losses, factors, record, posteriors] =
      Loss::forward(a.scores, a.targets, a.frames, a.labels, 0, true, false, false, false);
  constexpr std::array kNames{"grad", "factors", "record", "posteriors"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    std::array kept{losses, factors, record, posteriors};
    for (const at::Tensor& wrong : {kept[i].slice(0, 1), kept[i].to(at::kHalf)}) {
      kept[i] = wrong;
      const auto call = [&] {
        Loss::backward(kept[0], kept[1], kept[2], kept[3], a.scores, a.targets, a.frames, a.labels,
                       0, true, false);
      };
      EXPECT_TRUE(throws(call, {kNames[i]}));
    }
  }
}

INSTANTIATE_OP_TESTS(AlignmentArguments, {at::kCPU, at::kCUDA}, {at::kFloat});

}  // namespace
}  // namespace aten_ops::test
