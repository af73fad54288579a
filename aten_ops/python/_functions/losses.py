"""The losses."""

from typing import NamedTuple

from torch import Tensor

from .._library import ops
from . import _vocabulary
from ._arguments import Indices, Numbers, as_indices, as_number, as_numbers, as_target


class TokenLogProbs(NamedTuple):
    """What `token_log_probs` returns, each in the shape of its `index`."""

    log_probs: Tensor
    entropy: Tensor
    logsumexp: Tensor


def cross_entropy(
    input: Tensor,
    target: Indices | Numbers,
    weight: Numbers | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    z_loss: float = 0.0,
    softcap: float | None = None,
) -> Tensor:
    """`torch.nn.functional.cross_entropy`, in two reads of the logits and one write.

    It is differentiable in `input`, `weight` and probabilities. 16-bit logits give a float32 loss,
    so there is no need to convert them.

    Args:
        input: Logits (N, C), (N, C, d1, ...) or (C).
        target: A class for each row, int64 or int32; or probabilities in the shape of `input`.
        weight: A factor for each class, (C).
        ignore_index: A row with this class has no loss and no gradient, whatever it holds.
        reduction: "none", "sum" or "mean", which divides by the weights of the rows' classes, or
            with probabilities by the number of rows.
        label_smoothing: The share of the target that is spread evenly over the classes.
        z_loss: This multiple of the squared logsumexp joins the loss of each row that counts.
        softcap: With this c, a logit x counts as `c * tanh(x / c)`.
    """
    result: Tensor = _vocabulary.run(
        ops.cross_entropy.default,
        input,
        as_target(target, input),
        weight=as_numbers(weight, input),
        ignore_index=as_number("ignore_index", ignore_index),
        reduction=reduction,
        label_smoothing=as_number("label_smoothing", label_smoothing),
        z_loss=as_number("z_loss", z_loss),
        softcap=as_number("softcap", softcap),
    )
    return result


def token_log_probs(
    input: Tensor,
    index: Indices,
    *,
    ignore_index: int = -100,
    temperature: float = 1.0,
    softcap: float | None = None,
) -> TokenLogProbs:
    """For each row of logits: the log-probability of its token, its entropy and its logsumexp.

    All three are differentiable, and are float32 for 16-bit logits.

    Args:
        input: Logits (..., V). A slice such as `logits[:, :-1]` is not copied.
        index: Tokens (...), int64 or int32, or a list or NumPy array of them.
        ignore_index: This token has log-probability 0. Its row keeps the other two results.
        temperature: The logits are divided by this, after the softcap.
        softcap: With this c, a logit x counts as `c * tanh(x / c)`.
    """
    results = _vocabulary.run(
        ops.token_log_probs.default,
        input,
        as_indices(index, input.device),
        ignore_index=as_number("ignore_index", ignore_index),
        temperature=as_number("temperature", temperature),
        softcap=as_number("softcap", softcap),
    )
    return TokenLogProbs(results[0], results[1], results[2])


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Indices,
    *,
    linear_bias: Tensor | None = None,
    weight: Numbers | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    z_loss: float = 0.0,
    temperature: float = 1.0,
    softcap: float | None = None,
    workspace: int | None = None,
) -> Tensor:
    """`cross_entropy` of `F.linear(input, linear_weight, linear_bias)`, without those logits.

    It costs little more than the layer's matrix products, and never rounds a logit to 16 bits.

    Args:
        input: Hidden states (..., H).
        linear_weight: (V, H).
        target: A class for each token, (...), int64 or int32.
        linear_bias: (V).
        weight: A factor for each class, (V).
        ignore_index: A token with this class has no loss and no gradient, whatever it holds.
        reduction: "none", "sum" or "mean", which divides by the weights of the tokens' classes.
        label_smoothing: The share of the target that is spread evenly over the classes.
        z_loss: This multiple of the squared logsumexp joins the loss of each token that counts.
        temperature: The logits are divided by this, after the softcap.
        softcap: With this c, a logit x counts as `c * tanh(x / c)`.
        workspace: The most bytes to hold beyond the gradients and a few numbers a token. The
            default is 2 GiB. Less costs up to a third more time.
    """
    result: Tensor = _vocabulary.run(
        ops.linear_cross_entropy.default,
        input,
        linear_weight,
        as_indices(target, input.device),
        linear_bias=linear_bias,
        weight=as_numbers(weight, input),
        ignore_index=as_number("ignore_index", ignore_index),
        reduction=reduction,
        label_smoothing=as_number("label_smoothing", label_smoothing),
        z_loss=as_number("z_loss", z_loss),
        temperature=as_number("temperature", temperature),
        softcap=as_number("softcap", softcap),
        workspace=as_number("workspace", workspace),
    )
    return result


def linear_token_log_probs(
    input: Tensor,
    linear_weight: Tensor,
    index: Indices,
    *,
    linear_bias: Tensor | None = None,
    ignore_index: int = -100,
    temperature: float = 1.0,
    softcap: float | None = None,
    workspace: int | None = None,
) -> TokenLogProbs:
    """`token_log_probs` of `F.linear(input, linear_weight, linear_bias)`, without those logits.

    The arguments are those of `token_log_probs` and `linear_cross_entropy`.
    """
    results = _vocabulary.run(
        ops.linear_token_log_probs.default,
        input,
        linear_weight,
        as_indices(index, input.device),
        linear_bias=linear_bias,
        ignore_index=as_number("ignore_index", ignore_index),
        temperature=as_number("temperature", temperature),
        softcap=as_number("softcap", softcap),
        workspace=as_number("workspace", workspace),
    )
    return TokenLogProbs(results[0], results[1], results[2])


def multi_margin_loss(
    input: Tensor,
    target: Indices,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The multi-class hinge loss, differentiable in `input` and `weight`.

    A sample with scores x and class y loses `weight[y] / C` times the sum over j != y of
    `max(0, margin - x[y] + x[j]) ** p`.

    Args:
        input: Scores (N, C), or (C) for one sample.
        target: Classes (N), int64 or int32, or a list or NumPy array of them.
        p: 1 or 2.
        margin: By how much the target's score should lead.
        weight: A factor for each class, (C).
        reduction: "none", "sum" or "mean", which divides by N.
    """
    power = as_number("p", p)
    # Stock takes 2.0 too.
    p = int(power) if isinstance(power, float) and power.is_integer() else power
    result: Tensor = ops.multi_margin_loss.default(
        input, as_indices(target, input.device), p, as_number("margin", margin), weight, reduction
    )
    return result
