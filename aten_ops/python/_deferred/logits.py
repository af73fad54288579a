"""A tensor that stands for logits.

Autograd sees an ordinary tensor, and records every call on it as usual. Only its values are put
off, below autograd, so code that knows nothing of it is right too. A loss is fused above autograd,
and then the nodes that lead to the logits never run.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx
from torch.autograd.graph import Node
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from .layer import Layer
from .losses import LOSSES
from .recipe import NODES, Recipe, on_meta

# These would miss the dispatcher, or give out values that may be read much later.
_READS = {"data", "data_ptr", "detach", "storage", "tolist", "untyped_storage"}
# So would these, which also depend on whether the tensor requires a gradient.
_CONVERSIONS = {
    "__array__",
    "__deepcopy__",
    "__dlpack__",
    "__format__",
    "__reduce_ex__",
    "__repr__",
    "numpy",
}


class _Family:
    """The deferred tensors that come from one call of the layer."""

    def __init__(self, layer: Layer | None) -> None:
        self.layer = layer  # until the logits are computed
        self.members: list[weakref.ref[DeferredLogits]] = []
        self.root: Node | None = None
        self.call: str | None = None  # the one that is under way
        self.is_fused = False
        self.is_observed = False  # whether someone waits for the logits' gradient
        self.fsdp_hooks: list[Callable[[Tensor], Tensor | None]] = []

    def compute(self, call: str) -> None:
        """Computes them all, as a later call may overwrite what one of them comes from."""
        if (layer := self.layer) is None:
            return
        call = self.call or call
        layer.check_unchanged(call, thoroughly=True)
        with torch.no_grad(), torch.autocast(layer.input.device.type, enabled=False):
            for reference in self.members:
                if (member := reference()) is not None and member.source:
                    member.stored, member.source = member.source(), None
                    # For compiled kernels, which read its memory directly.
                    torch._functionalize_unsafe_set(member, member.stored)
        layer.outcomes.forced_by[call] += 1
        self.layer = None

    def leads_to_root(self, node: Node | None) -> bool:
        """Not so after a `detach`, or an autograd function of the user's."""
        if node is None or node is self.root:
            return node is not None
        earlier = (self.leads_to_root(each) for each, _ in node.next_functions)
        return bool(NODES.fullmatch(node.name())) and any(earlier)

    def observe(self, call: str, hook: Any) -> None:  # noqa: ANN401
        # FSDP only wants to know when backward begins.
        function = hook.func if isinstance(hook, partial) else hook
        if str(getattr(function, "__module__", "")).startswith("torch.distributed.fsdp"):
            self.fsdp_hooks.append(hook)
        elif self.is_fused:
            raise RuntimeError(
                f"aten_ops.defer_logits: {call} comes after the logits' loss, which was computed"
                " without them, so its gradient will not pass through them. Call it before the"
                " loss, or remove the handle."
            )
        else:
            self.is_observed = True

    def fuse(self, func: object, args: Sequence[Any], kwargs: dict[str, Any]) -> object:
        if not self.layer or self.is_observed or not self.leads_to_root(args[0].grad_fn):
            return None
        self.layer.check_unchanged(self.call or "a loss", thoroughly=False)
        results = LOSSES[func](self.layer, args[0].recipe, *args, **kwargs)
        if results is not None:
            self.is_fused = True
            self.layer.outcomes.fused += 1
            for result in filter(lambda x: x.requires_grad, tree_leaves(results)):
                for hook in self.fsdp_hooks:
                    result.register_hook(hook)
        return results


def _name_of(func: Any) -> str:  # noqa: ANN401
    name: str = getattr(func, "__name__", str(func))
    return func.__self__.__name__ if name == "__get__" else name


class DeferredLogits(Tensor):
    family: _Family
    recipe: Recipe
    source: Callable[[], Tensor] | None  # until there are values
    stored: Tensor

    @classmethod
    def like(
        cls,
        model: Tensor,
        device: torch.device,
        family: _Family,
        recipe: Recipe,
        source: Callable[[], Tensor] | None,
    ) -> DeferredLogits:
        self: DeferredLogits = Tensor._make_wrapper_subclass(
            cls,
            model.shape,
            model.stride(),
            model.storage_offset(),
            dtype=model.dtype,
            device=device,
        )
        self.family, self.recipe, self.source = family, recipe, source
        family.members.append(weakref.ref(self))
        return self

    def __tensor_flatten__(self) -> tuple[list[str], None]:
        """A compiled function takes the values."""
        self.computed("torch.compile")
        return ["stored"], None

    @staticmethod
    def __tensor_unflatten__(inner: dict[str, Tensor], *_: object) -> DeferredLogits:
        values = inner["stored"]
        self = DeferredLogits.like(
            values, values.device, _Family(None), Recipe(Tensor.clone, 0), None
        )
        self.stored = values
        return self

    def put_off(
        self, func: torch._ops.OpOverload, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> DeferredLogits | None:
        """The result of an operator whose first argument this is, if a loss can follow it."""
        layer = self.family.layer
        if layer is None or (recipe := self.recipe.after(func, args, kwargs)) is None:
            return None
        for bias, _ in recipe.biases[len(self.recipe.biases) :]:
            layer.watch(bias)
        on_any_device = {name: x for name, x in kwargs.items() if name != "device"}
        model = func(*tree_map_only(Tensor, on_meta, args), **on_any_device)
        return self.like(
            model, self.device, self.family, recipe, lambda: func(self.stored, *args[1:], **kwargs)
        )

    def computed(self, call: str) -> Tensor:
        self.family.compute(call)
        return self.stored

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., object],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        name = _name_of(func)
        families = [x.family for x in tree_leaves((args, kwargs)) if isinstance(x, cls)]
        for family in families:
            family.call = name
        try:
            with torch._C.DisableTorchFunctionSubclass():
                if args and isinstance(first := args[0], cls):
                    if name in _READS:
                        return func(first.computed(name), *args[1:], **kwargs)
                    if name in _CONVERSIONS:
                        values = first.computed(name).detach().requires_grad_(first.requires_grad)
                        return func(values, *args[1:], **kwargs)
                    if name in ("register_hook", "retain_grad"):
                        first.family.observe(name, args[-1] if len(args) > 1 else None)
                    if (
                        func in LOSSES
                        and (loss := first.family.fuse(func, args, kwargs)) is not None
                    ):
                        return loss
                return func(*args, **kwargs)
        finally:
            for family in families:
                family.call = None

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        func: torch._ops.OpOverload,
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        options = kwargs or {}
        first = args[0] if args else None
        with torch._C.DisableTorchFunctionSubclass():
            if isinstance(first, cls) and (later := first.put_off(func, args, options)) is not None:
                return later
            real, named = tree_map_only(cls, lambda x: x.computed(str(func)), (args, options))
            result = func(*real, **named)
            if torch.Tag.inplace_view in func.tags:
                return return_and_correct_aliasing(func, tuple(args), options, result)
            return result


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: FunctionCtx, input: Tensor, weight: Tensor, _bias: Tensor | None, layer: Layer
    ) -> Tensor:
        ctx.save_for_backward(input, weight)
        model = torch.empty(*input.shape[:-1], len(weight), dtype=input.dtype, device="meta")
        recipe = Recipe(lambda x: x, input.dim() - 1)
        return DeferredLogits.like(model, input.device, _Family(layer), recipe, layer.logits)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:  # noqa: ANN401
        input, weight = ctx.saved_tensors
        rows = grads[0].reshape(-1, len(weight))
        return (
            grads[0] @ weight if ctx.needs_input_grad[0] else None,
            rows.T @ input.reshape(-1, input.shape[-1]) if ctx.needs_input_grad[1] else None,
            rows.sum(0) if ctx.needs_input_grad[2] else None,
            None,
        )


def defer(layer: Layer) -> Tensor:
    apply: Callable[..., DeferredLogits] = _Linear.apply
    logits = apply(layer.input, layer.weight, layer.bias, layer)
    logits.family.root = logits.grad_fn
    return logits
