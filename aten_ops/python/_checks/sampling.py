import torch
from torch import Tensor

from .._functions.sampling import filter_logits, sample
from . import Case, Function


def _by_sorting(logits: Tensor) -> Tensor:
    """The probabilities that top-k 50 and top-p 0.9 leave."""
    values, order = logits.sort(descending=True, stable=True)
    p = values[:, :50].softmax(1)
    kept = p * (p.cumsum(1) - p < 0.9)
    return torch.zeros_like(logits).scatter(1, order[:, :50], kept / kept.sum(1, keepdim=True))


def cases(random: Function, scale: int) -> list[Case]:
    logits = random(4 * scale, 32000) * 3
    seeds = torch.arange(len(logits), device=logits.device)

    def draw(x: Tensor) -> tuple[Tensor, Tensor]:
        return sample(x, top_k=50, top_p=0.9, seeds=seeds)

    drawn = draw(logits)[0][:, None]
    return [
        Case(
            "filter_logits",
            lambda x: filter_logits(x, top_k=50, top_p=0.9).softmax(1),
            _by_sorting,
            (logits,),
        ),
        Case(
            "sample",
            lambda x: draw(x)[1],
            lambda x: _by_sorting(x).gather(1, drawn)[:, 0].log(),
            (logits,),
        ),
    ]
