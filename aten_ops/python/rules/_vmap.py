"""Derives the rules for torch.func.vmap. Each makes one call for all members of the batch.

The members go along a name that all outputs have, and all inputs that differ between members. If
there is none, the operator's batched form does the work: see registration/Members.h.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch._ops import OpOverload

from .._library import ops
from ._signature import Names, Operand, Rule, Signature, dimension_of

_AUTOCAST_KEYS = {"cpu": DispatchKey.AutocastCPU, "cuda": DispatchKey.AutocastCUDA}


class BatchInfo(Protocol):
    batch_size: int


def _name_for_members(signature: Signature, varies: Sequence[bool]) -> Hashable:
    varying = [names for names, flag in zip(signature.given, varies, strict=True) if flag]
    needing = [*varying, *(names for names in signature.outputs if names is not None)]
    serving = (name for name in [..., *signature.names] if all(name in each for each in needing))
    return next(serving, None)


def _joined(stack: Tensor, names: Names, name: Hashable, members: int) -> Tensor:
    if name not in names:
        return stack[0]
    dim = dimension_of(name, names)
    moved = stack.expand(members, *stack.shape[1:]).movedim(0, dim)
    return moved if name is ... else moved.flatten(dim, dim + 1)


def _parted(result: Tensor, names: Names, name: Hashable, members: int, model: Tensor) -> Tensor:
    dim = dimension_of(name, names)
    parted = result if name is ... else result.unflatten(dim, (members, model.shape[dim]))
    return parted.movedim(dim, 0)


def _replace_tensors(arguments: Iterable[object], tensors: Iterable[object]) -> list[object]:
    rest = iter(tensors)
    return [next(rest) if isinstance(x, Tensor) else x for x in arguments]


def _listed(results: Tensor | Sequence[Tensor | None]) -> list[Any]:
    return [results] if isinstance(results, Tensor) else list(results)


def _models(op: OpOverload, device: str, samples: Sequence[object]) -> list[Any]:
    """The results for samples on the meta device, as if they were on `device`."""
    key = _AUTOCAST_KEYS.get(device)
    if (
        key is not None
        and torch.is_autocast_enabled(device)
        and op.has_kernel_for_dispatch_key(key)
    ):
        return _listed(op.redispatch(DispatchKeySet(key), *samples))
    return _listed(op(*samples))


def _run(
    rule: Rule, info: BatchInfo, in_dims: Sequence[int | None], *given: object
) -> tuple[object, object]:
    members, arguments = info.batch_size, rule.with_defaults(given)
    batched = [(x, dim) for x, dim in zip(given, in_dims, strict=True) if isinstance(x, Tensor)]
    # The first size of a tensor that is the same for all members is 1.
    stacks = [x.unsqueeze(0) if dim is None else x.movedim(dim, 0) for x, dim in batched]
    samples = [torch.empty(x.shape[1:], dtype=x.dtype, device="meta") for x in stacks]
    # This also refuses a bad sample in its own terms, before a batch dimension can hide the fault.
    models = _models(rule.op, stacks[0].device.type, _replace_tensors(arguments, samples))
    signature = rule.describe(
        *_replace_tensors(arguments, (Operand(x.shape, x.dtype) for x in samples))
    )

    name = _name_for_members(signature, [dim is not None for _, dim in batched])
    arguments = _replace_tensors(arguments, stacks)
    if name is None:
        batched_form = getattr(ops, f"_vmap_{rule.op.overloadpacket.__name__}").default
        results = _listed(batched_form(members, *arguments))
    else:
        if name is ...:
            arguments = list(rule.align(*arguments))
        inputs = zip((x for x in arguments if isinstance(x, Tensor)), signature.given, strict=True)
        keeps_ones = name is ... and signature.broadcasts
        joined = (
            _joined(x, names, name, x.shape[0] if keeps_ones else members) for x, names in inputs
        )
        outputs = zip(
            _listed(rule.op(*_replace_tensors(arguments, joined))),
            signature.outputs,
            models,
            strict=True,
        )
        results = [
            None if names is None else _parted(x, names, name, members, model)
            for x, names, model in outputs
        ]

    pairs = zip(results, models, strict=True)
    shaped = tuple(None if x is None else x.reshape(members, *model.shape) for x, model in pairs)
    if len(shaped) == 1:
        return shaped[0], 0
    return shaped, tuple(None if x is None else 0 for x in shaped)


def register(rules: Iterable[Rule]) -> None:
    for rule in rules:
        torch.library.register_vmap(rule.op, partial(_run, rule))
