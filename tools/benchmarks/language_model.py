"""Times a training step of Qwen2.5-0.5B on a GPU, with and without defer_logits.

It needs transformers, and no download: the weights are random.
"""

import importlib
import statistics

import torch

from benchmarks import timing

QWEN = {
    "vocab_size": 151936,
    "hidden_size": 896,
    "intermediate_size": 4864,
    "num_hidden_layers": 24,
    "num_attention_heads": 14,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
    "use_cache": False,
}
TOKENS = (4, 2048)


def main() -> None:
    aten_ops, transformers = map(importlib.import_module, ("aten_ops", "transformers"))
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**QWEN)).bfloat16()
        text = torch.randint(model.config.vocab_size, TOKENS)
    # With a rate of 0 each step does the same work, and gives the same loss.
    optimizer = torch.optim.AdamW(model.parameters(), lr=0, fused=True)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss: torch.Tensor = model(text, labels=text).loss
        loss.backward()
        optimizer.step()
        return loss.detach()

    def measure() -> tuple[float, float, float]:
        torch.cuda.reset_peak_memory_stats()
        return timing.wall(step) / 1e3, torch.cuda.max_memory_allocated() / 2**30, step().item()

    stock, ours = [], []
    for _ in range(5):
        stock.append(measure())
        with aten_ops.defer_logits(model.lm_head) as handle:
            ours.append(measure())
    print(f"{torch.cuda.get_device_name()}, transformers {transformers.__version__}, {handle}")
    for name, samples in (("stock", stock), ("defer_logits", ours)):
        time, peak, loss = map(statistics.median, zip(*samples, strict=True))
        print(f"{name:>12}: {time:6.1f} ms, {peak:4.1f} GiB, loss {loss:.4f}")


if __name__ == "__main__":
    main()
