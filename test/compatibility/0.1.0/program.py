"""A user of 0.1.0: each public Python name, by position and by keyword."""

import math
from pathlib import Path

import aten_ops
import torch
from aten_ops import CRF, MultiMarginLoss, ScoresAndPaths, ValuesAndIndices
from torch.testing import assert_close

LOG2 = math.log(2)
zeros, labels = torch.zeros(2, 2), torch.tensor([0, 1])
scores = torch.tensor([[0.0, 1.0], [3.0, 2.0]])


def both_ways(function, **arguments):
    result = function(*arguments.values())
    assert_close(function(**arguments), result)
    return result


def check(name, expected, **arguments):
    """The function and the dispatcher's operator, which calls its first argument `self`."""
    assert_close(both_ways(getattr(aten_ops, name), **arguments), expected, check_dtype=False)
    if "coefficients" not in arguments:
        arguments = {"self" if key == "input" else key: x for key, x in arguments.items()}
    assert_close(
        both_ways(getattr(torch.ops.aten_ops, name), **arguments), expected, check_dtype=False
    )


def operators():
    check("softmax", zeros + 0.5, input=zeros, dim=1)
    check("softmax", zeros + 0.25, input=zeros, dim=None, dtype=torch.float64)
    check("log_softmax", zeros - LOG2, input=zeros, dim=1)
    check("log_softmax", zeros - LOG2, input=zeros.long(), dim=0, dtype=torch.float32)
    check("logsumexp", zeros[0] + LOG2, input=zeros, dim=1)
    check("logsumexp", zeros[:1, :1] + 2 * LOG2, input=zeros, dim=[0, 1], keepdim=True)
    check("multi_margin_loss", torch.tensor(0.5), input=zeros, target=labels)
    margin = {"p": 2, "margin": 2.0, "weight": scores[1], "reduction": "none"}
    check("multi_margin_loss", 2 * scores[1], input=zeros, target=labels, **margin)
    check("linear_combination", scores @ scores, input=scores, coefficients=scores)
    check("log_matmul", zeros + LOG2, a=zeros, b=zeros)
    check("max_matmul", (scores[[1, 1]], zeros + 1), a=zeros, b=scores)
    check("matrix_exp", torch.eye(2), input=zeros)

    bare = {"emissions": zeros, "transitions": zeros}
    whole = {**bare, "start": scores[0], "end": scores[1], "lengths": labels[1]}
    check("chain_log_partition", torch.tensor(2 * LOG2), **bare)
    check("chain_log_partition", torch.tensor(3 + LOG2), **whole)
    check("chain_marginals", zeros + 0.5, **bare)
    check("chain_marginals", torch.tensor([[0.5, 0.5], [0, 0]]), **whole)
    check("chain_viterbi", (zeros[0, 0], zeros[0]), **bare)
    check("chain_viterbi", (scores[1, 0], -labels), **whole)


def results():
    best = aten_ops.max_matmul(zeros, scores)
    assert_close(best, ValuesAndIndices(values=best.values, indices=best.indices))
    assert isinstance(best, ValuesAndIndices)
    path = aten_ops.chain_viterbi(scores, zeros)
    assert_close(path, ScoresAndPaths(scores=path.scores, paths=path.paths))
    assert isinstance(path, ScoresAndPaths)


def modules():
    settings = {"p": 2, "margin": 2.0, "weight": scores[1], "reduction": "sum"}
    for criterion in (MultiMarginLoss(*settings.values()), MultiMarginLoss(**settings)):
        assert both_ways(criterion, input=zeros, target=labels) == 10
        assert_close([criterion.p, criterion.margin, criterion.weight], [2, 2.0, scores[1]])
        assert criterion.reduction == "sum"
    assert MultiMarginLoss()(zeros, labels) == 0.5

    only_first = torch.tensor([True, False])
    crf = CRF(
        num_tags=2,
        allowed_transitions=torch.eye(2, dtype=torch.bool),
        allowed_start=only_first,
        allowed_end=only_first,
        device="cpu",
        dtype=torch.float32,
    )
    assert crf.num_tags == 2 and crf.allowed_transitions.equal(torch.eye(2, dtype=torch.bool))
    assert crf.allowed_start.equal(only_first) and crf.allowed_end.equal(only_first)
    assert both_ways(crf.decode, emissions=scores, lengths=labels[1]).tolist() == [0, -1]
    assert both_ways(crf.marginals, emissions=scores, lengths=None).tolist() == [[1, 0]] * 2

    crf = CRF(2)
    torch.nn.init.ones_(crf.transitions)
    crf.reset_parameters()
    assert not (crf.transitions.any() or crf.start_transitions.any() or crf.end_transitions.any())
    for loss in (crf, crf.forward, crf.loss):
        assert_close(loss(zeros, labels), torch.tensor(2 * LOG2))
        short = both_ways(loss, emissions=zeros, tags=labels, lengths=labels[1], reduction="sum")
        assert_close(short, torch.tensor(LOG2))


def switch():
    before = aten_ops.override_counts()
    aten_ops.enable_overrides()
    assert aten_ops.overrides_enabled()
    aten_ops.disable_overrides()
    assert not aten_ops.overrides_enabled()
    with aten_ops.overrides():
        zeros.softmax(1)
    aten_ops.overrides()(zeros.softmax)(1)
    assert aten_ops.override_counts()["_softmax"] == before["_softmax"] + 2
    assert set(before) >= {
        "_softmax",
        "_log_softmax",
        "_softmax_backward_data",
        "_log_softmax_backward_data",
        "logsumexp",
        "multi_margin_loss",
        "multi_margin_loss_backward",
        "_compute_linear_combination",
        "linalg_matrix_exp",
    }


def facts():
    assert isinstance(aten_ops.built_with_cuda(), bool)
    assert aten_ops.__version__.split(".")[0].isdigit()
    assert (Path(aten_ops.cmake_prefix_path) / "lib" / "libaten_ops.so").exists()


for part in (operators, results, modules, switch, facts):
    part()
