"""See test/python/tables.py. The definitions sort."""

import torch
from support import Growth, Row

from benchmarks.workloads import sampling as timed


def filtered(x, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    def column(setting):
        return torch.as_tensor(setting, dtype=x.dtype, device=x.device)[..., None]

    scaled = x / column(temperature)
    values, order = scaled.detach().sort(descending=True, stable=True)
    ranks = torch.arange(x.size(-1), device=x.device)
    p = values.where((ranks < column(top_k)) | (column(top_k) == 0), -torch.inf).softmax(-1)
    is_kept = (p > 0) & (p.cumsum(-1) - p < column(top_p)) & (p >= column(min_p) * p[..., :1])
    return scaled.where(is_kept.gather(-1, order.argsort(-1)), -torch.inf)


ROWS = [
    Row("filter_logits", "n×7", lambda x: (x,), filtered, (0,), True, {"temperature": 0.5}),
]

DRAWS = {"sample"}  # test_sampling.py takes both operators, with filters, through the features

FUNCTIONS = {}

EXPANDED = {"sample": lambda x, _: (x(4),), "filter_logits": lambda x, _: (x(4),)}

GROWTH = {
    f"{name} with {setting}": Growth({"r": 32, "v": 20000}, "rv", "rv", options={setting: value})
    for name in EXPANDED
    for setting, value in {"temperature": 0.7, "top_k": 50, "top_p": 0.9}.items()
}

OUT_OF_MEMORY = {"filter_logits": ([(512, 32000)], [])}

OP_INFOS = {}

WORKLOADS = [timed.sample(2, "top-p", tokens=300), timed.filter_logits(2, "both", tokens=300)]
