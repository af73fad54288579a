// A CRF tagger that marks spans in sentences of varying length. Its tags are Outside, Begin and
// Inside, and Inside may neither open a sentence nor follow Outside.

#include <aten_ops/aten_ops.h>
#include <torch/cuda.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>

#include <cstdio>
#include <iostream>
#include <limits>

namespace {

enum Tag : uint8_t { kOutside, kBegin, kInside, kTags };
constexpr int64_t kLongest = 40;
constexpr int64_t kFeatures = 8;
constexpr int kSteps = 150;

struct Sentences {
  at::Tensor features;  // (B, T, kFeatures)
  at::Tensor tags;      // (B, T)
  at::Tensor lengths;   // (B)
  at::Tensor is_word;   // (B, T), false in the padding
};

// The features tell the tags apart only roughly, so the neighbours matter.
Sentences draw(int64_t count, at::Device device) {
  const at::Tensor follows =
      at::tensor({0.85, 0.15, 0.0, 0.05, 0.0, 0.95, 0.25, 0.0, 0.75}).view({kTags, kTags});
  std::vector<at::Tensor> columns;
  at::Tensor previous = at::full({count}, int64_t{kOutside}, at::kLong);
  for (int64_t t = 0; t < kLongest; ++t) {
    previous = columns.emplace_back(follows.index_select(0, previous).multinomial(1).squeeze(1));
  }
  const at::Tensor tags = at::stack(columns, 1).to(device);
  const at::Tensor lengths = at::randint(5, kLongest + 1, {count}, tags.options());
  return {1.5 * at::one_hot(tags, kFeatures) + at::randn({count, kLongest, kFeatures}, device),
          tags, lengths, at::arange(kLongest, tags.options()) < lengths.unsqueeze(1)};
}

class Tagger : public torch::nn::Module {
 public:
  Tagger()
      : emit_(register_module("emit", torch::nn::Linear(kFeatures, kTags))),
        learned_(register_parameter("transitions", at::zeros({kTags, kTags}))),
        forbidden_(register_buffer("forbidden", at::zeros({kTags, kTags}))) {
    forbidden_[kOutside][kInside] = -std::numeric_limits<float>::infinity();
  }

  // The negative log-likelihood of a word.
  at::Tensor loss(const Sentences& batch) {
    const at::Tensor emissions = emit_(batch.features);
    // A sentence starts as if after Outside.
    const at::Tensor previous = at::constant_pad_nd(batch.tags, {1, -1}, int64_t{kOutside});
    const at::Tensor gold = emissions.gather(2, batch.tags.unsqueeze(2)).squeeze(2) +
                            transitions().take(previous * int64_t{kTags} + batch.tags);
    const at::Tensor log_partition = aten_ops::chain_log_partition(
        emissions, transitions(), transitions()[kOutside], std::nullopt, batch.lengths);
    return (log_partition.sum() - gold.where(batch.is_word, 0).sum()) / batch.lengths.sum();
  }

  at::Tensor decode(const Sentences& batch) {
    const auto [scores, paths] = aten_ops::chain_viterbi(
        emit_(batch.features), transitions(), transitions()[kOutside], std::nullopt, batch.lengths);
    return paths;
  }

 private:
  at::Tensor transitions() const { return learned_ + forbidden_; }

  torch::nn::Linear emit_;
  at::Tensor learned_;
  at::Tensor forbidden_;
};

double accuracy(const at::Tensor& tags, const Sentences& truth) {
  return tags.eq(truth.tags).masked_select(truth.is_word).to(at::kFloat).mean().item<double>();
}

int64_t count_forbidden(const at::Tensor& tags, const Sentences& truth) {
  const at::Tensor previous = at::constant_pad_nd(tags, {1, -1}, int64_t{kOutside});
  return (previous.eq(int64_t{kOutside}) & tags.eq(int64_t{kInside}) & truth.is_word)
      .sum()
      .item<int64_t>();
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const bool use_gpu = aten_ops::built_with_cuda() && torch::cuda::is_available();
  const at::Device device = use_gpu ? at::kCUDA : at::kCPU;
  const Sentences held_out = draw(500, device);

  Tagger tagger;
  tagger.to(device);
  torch::optim::Adam optimizer(tagger.parameters(), torch::optim::AdamOptions(0.05));

  std::printf("%6s %10s %18s\n", "step", "loss", "held-out accuracy");
  for (int step = 0; step <= kSteps; ++step) {
    const at::Tensor loss = tagger.loss(draw(64, device));
    if (step % 30 == 0) {
      std::printf("%6d %10.4f %18.3f\n", step, loss.item<double>(),
                  accuracy(tagger.decode(held_out), held_out));
    }
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
  }

  const at::Tensor decoded = tagger.decode(held_out);
  const at::Tensor word_by_word = held_out.features.narrow(2, 0, kTags).argmax(2);
  std::cout << "\n";
  for (const auto& [name, tags] : {std::pair{"Viterbi", decoded}, {"word by word", word_by_word}}) {
    std::cout << name << ": accuracy " << accuracy(tags, held_out) << ", "
              << count_forbidden(tags, held_out) << " forbidden transitions\n";
  }
  const bool has_learned = accuracy(decoded, held_out) > accuracy(word_by_word, held_out) + 0.08;
  return has_learned && count_forbidden(decoded, held_out) == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
