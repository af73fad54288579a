// Writes lines with a model of which letter follows the last three, as a server would: each line
// has settings and seeds of its own, and all are drawn in one call.

#include <ATen/ATen.h>
#include <aten_ops/aten_ops.h>
#include <torch/cuda.h>

#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr std::string_view kText =
    "the rain fell on the river and the river ran down to the sea and the sea rose in the sun and "
    "the sun drew the water up to the clouds and the clouds drifted over the hills and ";
constexpr int64_t kLetters = 27;
constexpr int64_t kContexts = kLetters * kLetters * kLetters;

int64_t token_of(char letter) {
  return letter == ' ' ? 0 : letter - 'a' + 1;
}

// What never followed a context is impossible after it.
at::Tensor learn_logits() {
  const at::Tensor counts = at::zeros({kContexts, kLetters});
  int64_t context = 0;
  for (const char letter : std::string(kText) + std::string(kText.substr(0, 3))) {
    counts[context][token_of(letter)] += 1;
    context = (context * kLetters + token_of(letter)) % kContexts;
  }
  return counts.log();
}

}  // namespace

int main() try {
  const bool use_gpu = aten_ops::built_with_cuda() && torch::cuda::is_available();
  const at::Device device = use_gpu ? at::kCUDA : at::kCPU;
  const at::Tensor model = learn_logits().to(device);
  const at::Tensor temperature = at::tensor({0.0, 0.7, 1.5, 1.5}).to(device);
  const at::Tensor top_p = at::tensor({1.0, 0.9, 1.0, 1.0}).to(device);
  const at::Tensor seeds = at::tensor({1000, 2000, 3000, 3000}).to(device);

  at::Tensor contexts = at::zeros({4}, at::device(device).dtype(at::kLong));
  std::vector<std::string> lines(4);
  for (int step = 0; step < 90; ++step) {
    const auto [tokens, log_probs] = aten_ops::per_row::sample(
        model.index({contexts}), temperature, /*top_k=*/{}, top_p, /*min_p=*/{}, seeds + step);
    contexts = (contexts * kLetters + tokens) % kContexts;
    for (int64_t line = 0; line < std::ssize(lines); ++line) {
      lines[line] += std::string_view(" abcdefghijklmnopqrstuvwxyz").at(tokens[line].item<int>());
    }
  }
  for (const std::string& line : lines) {
    std::cout << line << '\n';
  }
  std::cout << "The last two lines have the same settings and seeds.\n";
  return lines[2] == lines[3] && lines[0] != lines[2] ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
