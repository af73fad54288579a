"""Times each token of a language model, drawn by transformers and by aten_ops.

With a name, it takes that pretrained model. Without, it takes Qwen2.5-0.5B with random weights.
"""

import importlib
import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from benchmarks import timing
from benchmarks.language_model import QWEN

aten_ops, transformers = map(importlib.import_module, ("aten_ops", "transformers"))
SETTINGS = {"temperature": 0.7, "top_k": 50, "top_p": 0.9}
PROMPT, NEW = 16, 32  # tokens
Model = Any


def by_generate(model: Model, prompt: Tensor) -> list[timing.Call]:
    generate = partial(model.generate, prompt, max_new_tokens=NEW, eos_token_id=None)
    ours = [aten_ops.SamplingProcessor(**SETTINGS)]
    return [
        partial(generate, do_sample=True, **SETTINGS),
        partial(generate, do_sample=False, logits_processor=ours),
    ]


def by_graph(model: Model, prompt: Tensor) -> list[timing.Call]:
    """Each step is one CUDA graph, as in a server."""
    cache = transformers.StaticCache(config=model.config, max_cache_len=PROMPT + NEW)
    token = prompt[:, -1:].clone()
    filters = transformers.LogitsProcessorList(
        getattr(transformers, f"{name}LogitsWarper")(value)
        for name, value in zip(("Temperature", "TopK", "TopP"), SETTINGS.values(), strict=True)
    )

    def captured(draw: Callable[[Tensor], Tensor]) -> timing.Call:
        def step() -> None:
            token.copy_(draw(model(token, past_key_values=cache).logits[:, -1]))

        def decode() -> None:
            cache.reset()
            for _ in range(NEW):
                graph.replay()

        step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        return decode

    return [
        captured(lambda logits: filters(None, logits.float()).softmax(1).multinomial(1)),
        captured(lambda logits: aten_ops.sample(logits, **SETTINGS).indices[:, None]),
    ]


@torch.no_grad()
def main(name: str = "") -> None:
    has_gpu = torch.cuda.is_available()
    torch.manual_seed(0)
    torch.set_default_device("cuda" if has_gpu else "cpu")
    if name:
        model = transformers.AutoModelForCausalLM.from_pretrained(name)
    else:
        model = transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**QWEN))
    model.eval().to(torch.bfloat16 if has_gpu else torch.float32)
    model.generation_config.use_cache = True
    batches = (1, 64 if has_gpu else 8)
    prompts = [torch.randint(model.config.vocab_size, (rows, PROMPT)) for rows in batches]
    torch.set_default_device(None)
    for loop in (by_generate, by_graph) if has_gpu else (by_generate,):
        for prompt in prompts:
            calls = loop(model, prompt)
            turns = [[timing.wall(call) / NEW / 1e3 for call in calls] for _ in range(3)]
            stock, ours = map(statistics.median, zip(*turns, strict=True))
            print(f"{loop.__name__}, {len(prompt)} rows: {stock:.2f} ms, with ours {ours:.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
