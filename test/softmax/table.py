"""See test/python/tables.py."""

import torch
from support import Growth, Row

from benchmarks.workloads import softmax as timed

ops = torch.ops.aten_ops


def over_all(function):
    return lambda x, _: function(x.flatten(), 0).view_as(x)


ROWS = [
    Row("softmax", "n×3", lambda x: (x, -1), torch.softmax, (0,)),
    Row("softmax", "n×3", lambda x: (x, 0), torch.softmax, (1,)),
    Row("softmax", "n×3", lambda x: (x, None), over_all(torch.softmax)),
    Row("log_softmax", "2×3×n", lambda x: (x, 1), torch.log_softmax, (2,)),
    Row("log_softmax", "()", lambda x: (x, -1), torch.log_softmax),
    Row("logsumexp", "2×n×3", lambda x: (x, [0, -1]), torch.logsumexp, (1,)),
    Row("logsumexp", "2×n×3", lambda x: (x, [1], True), torch.logsumexp, (2,)),
    Row("logsumexp", "n×3", lambda x: (x, None), lambda x, _: x.logsumexp([0, 1])),
]

FUNCTIONS = {
    "softmax": (lambda x: ops.softmax(x, 1), lambda x: x.softmax(1)),
    "softmax of all": (lambda x: ops.softmax(x, None), lambda x: x.flatten().softmax(0).view_as(x)),
    "log_softmax": (lambda x: ops.log_softmax(x, -1), lambda x: x.log_softmax(-1)),
    "logsumexp": (lambda x: ops.logsumexp(x, 1, True), lambda x: x.logsumexp(1, True)),
    "logsumexp of two": (lambda x: ops.logsumexp(x, [2, 0]), lambda x: x.logsumexp([2, 0])),
    "logsumexp of all": (lambda x: ops.logsumexp(x, None), lambda x: x.logsumexp([0, 1, 2])),
}

EXPANDED = {
    "softmax": lambda x, _: (x(4), -1),
    "log_softmax": lambda x, _: (x(4), -1),
    "logsumexp": lambda x, _: (x(4), -1),
}

GROWTH = dict.fromkeys(EXPANDED, Growth({"r": 512, "c": 4096}, "rc", "rc", lambda x: (x, 1)))

OUT_OF_MEMORY = {"logsumexp": ([(64, 2**18)], [1])}

OP_INFOS = {
    "softmax": {"_softmax", "_softmax_backward_data"},
    "log_softmax": {"_log_softmax", "_log_softmax_backward_data"},
    "_softmax_backward_data": {"_softmax_backward_data"},
    "logsumexp": {"logsumexp"},
    "nn.functional.softmin": {"_softmax"},
}

WORKLOADS = [
    timed.softmax(4, 9),
    timed.softmax(4, 9, dim=0, dtype=torch.bfloat16),
    timed.log_softmax(4, 9),
    timed.logsumexp(4, 9),
    timed.softmax_backward(4, 9),
    timed.log_softmax_backward(4, 9, dtype=torch.bfloat16),
    timed.host_time("softmax"),
]
