// Trains a recogniser on utterances whose transcripts carry no times, and then finds when each
// sound was spoken. A sound is a noisy vector that lasts a few frames, and silence lies between
// two.

#include <ATen/ATen.h>
#include <aten_ops/aten_ops.h>
#include <torch/cuda.h>
#include <torch/optim/adam.h>

#include <cstdio>
#include <iostream>

namespace {

constexpr int64_t kUtterances = 64;
constexpr int64_t kFrames = 80;
constexpr int64_t kSounds = 8;  // in an utterance
constexpr int64_t kClasses = 12;
constexpr int64_t kFeatures = 24;

// The class of each frame. Silence is the blank, 0.
at::Tensor speak(const at::Tensor& transcripts) {
  constexpr int64_t kSlot = kFrames / kSounds;
  const at::Tensor starts = at::randint_like(transcripts, 1, kSlot - 4).unsqueeze(2);
  const at::Tensor times = at::arange(kSlot, transcripts.options()) - starts;
  return (transcripts.unsqueeze(2) * ((times >= 0) & (times < 4))).flatten(1);
}

}  // namespace

int main() try {
  at::manual_seed(0);
  const bool use_gpu = aten_ops::built_with_cuda() && torch::cuda::is_available();
  const at::Device device = use_gpu ? at::kCUDA : at::kCPU;
  const at::Tensor transcripts =
      at::randint(1, kClasses, {kUtterances, kSounds}, at::device(device).dtype(at::kLong));
  const at::Tensor truth = speak(transcripts);
  const at::Tensor audio = at::randn({kClasses, kFeatures}, device).index({truth}) +
                           0.5 * at::randn({kUtterances, kFrames, kFeatures}, device);
  const at::Tensor frames = transcripts.new_full({kUtterances}, kFrames);
  const at::Tensor sounds = transcripts.new_full({kUtterances}, kSounds);

  const at::Tensor weight = at::zeros({kFeatures, kClasses}, device).requires_grad_();
  torch::optim::Adam optimizer({weight}, torch::optim::AdamOptions(0.05));
  for (int step = 0; step <= 150; ++step) {
    const at::Tensor logits = audio.matmul(weight).transpose(0, 1);
    const at::Tensor loss = aten_ops::ctc_loss(logits, transcripts, frames, sounds);
    if (step % 30 == 0) {
      std::printf("step %3d: loss %.4f a sound\n", step, loss.item<double>());
    }
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
  }

  const at::Tensor log_probs = aten_ops::log_softmax(audio.matmul(weight.detach()), 2);
  const auto [labels, scores] = aten_ops::forced_align(log_probs, transcripts);
  const auto share = (labels == truth).to(at::kFloat).mean().item<double>();
  std::printf("%.1f%% of the frames are aligned with the sound that they hold\n", 100 * share);
  return share > 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
