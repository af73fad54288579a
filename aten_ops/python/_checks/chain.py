from functools import partial

import torch
from torch import Tensor

from .._functions.chain import (
    chain_filter,
    chain_log_partition,
    chain_marginals,
    chain_posterior,
    chain_viterbi,
)
from . import Case, Function


def _loop(reduce: Function, emissions: Tensor, transitions: Tensor) -> Tensor:
    message, *steps = emissions.unbind(1)
    for step in steps:
        message = reduce(message.unsqueeze(2) + transitions, 1) + step
    return reduce(message, 1)


def _marginals_by_loop(emissions: Tensor, transitions: Tensor) -> Tensor:
    leaf = emissions.detach().requires_grad_()
    return torch.autograd.grad(_loop(torch.logsumexp, leaf, transitions).sum(), leaf)[0]


def cases(random: Function, _scale: int) -> list[Case]:
    chain = (random(32, 128, 32), random(32, 32))
    return [
        Case("chain_log_partition", chain_log_partition, partial(_loop, torch.logsumexp), chain),
        Case("chain_marginals", chain_marginals, _marginals_by_loop, chain),
        Case(
            "chain_viterbi", lambda *x: chain_viterbi(*x).scores, partial(_loop, torch.amax), chain
        ),
        Case("chain_posterior", lambda *x: chain_posterior(*x)[1].exp(), _marginals_by_loop, chain),
        Case(
            "chain_filter",
            lambda *x: chain_filter(*x)[1].sum(1),
            partial(_loop, torch.logsumexp),
            chain,
        ),
    ]
