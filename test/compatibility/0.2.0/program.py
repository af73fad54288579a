"""A user of 0.2.0: each Python name that it added, with each argument by its keyword."""

import math

import aten_ops
import torch
from torch.testing import assert_close

LOG2 = math.log(2)
zeros, labels = torch.zeros(2, 2), torch.tensor([0, 1])
scores = torch.tensor([[0.0, 1.0], [3.0, 2.0]])


def expect(result, value):
    assert_close(result, torch.as_tensor(value, dtype=result.dtype).expand(result.shape))


def expect_fields(result, kind, **values):
    assert type(result) is kind and result._fields == tuple(values)
    for name, value in values.items():
        expect(getattr(result, name), value)


loss = {"weight": None, "ignore_index": -1, "reduction": "sum", "label_smoothing": 0.1}
loss |= {"z_loss": 1.0, "softcap": 30.0}
scales = {"ignore_index": -1, "temperature": 2.0, "softcap": 30.0}
layer = {"input": zeros, "linear_weight": zeros, "linear_bias": zeros[0], "workspace": None}
expect(aten_ops.cross_entropy(zeros, labels, None), LOG2)
expect(aten_ops.CrossEntropyLoss(None)(zeros, labels), LOG2)
expect(aten_ops.linear_cross_entropy(zeros, zeros, labels), LOG2)
for result in (
    aten_ops.cross_entropy(input=zeros, target=labels, **loss),
    aten_ops.CrossEntropyLoss(**loss)(input=zeros, target=labels),
    aten_ops.linear_cross_entropy(**layer, target=labels, **loss, temperature=2.0),
):
    expect(result, 2 * (LOG2 + LOG2**2))
for result in (
    aten_ops.token_log_probs(zeros, labels),
    aten_ops.token_log_probs(input=zeros, index=labels, **scales),
    aten_ops.linear_token_log_probs(zeros, zeros, labels),
    aten_ops.linear_token_log_probs(**layer, index=labels, **scales),
):
    expect_fields(result, aten_ops.TokenLogProbs, log_probs=-LOG2, entropy=LOG2, logsumexp=LOG2)

head = torch.nn.Linear(2, 2, bias=False)
with aten_ops.defer_logits(head=head) as handle:
    expect(torch.nn.functional.cross_entropy(head(zeros), labels), LOG2)
assert isinstance(handle, aten_ops.DeferredLogitsHandle)
assert (handle.fused, handle.computed) == (1, 0)
aten_ops.defer_logits(head).remove()

settings = {"temperature": 0.5, "top_k": [1, 1], "top_p": 0.9, "min_p": 0.1}
drawn = aten_ops.sample(logits=scores, **settings, seeds=[1, 2], generator=None)
expect_fields(drawn, aten_ops.Samples, indices=[1, 0], log_probs=0)
expect(aten_ops.filter_logits(scores), scores)
expect(aten_ops.filter_logits(logits=scores, **settings), [[-math.inf, 2], [6, -math.inf]])
processor = aten_ops.SamplingProcessor(**settings, generator=None, draws=True)
expect(processor(input_ids=None, scores=scores), [[-math.inf, 0], [0, -math.inf]])

# Three paths of two frames spell one label.
speech = {"logits": zeros[:, None], "targets": [[1]], "input_lengths": [2], "target_lengths": [1]}
options = {"blank": 0, "reduction": "sum", "zero_infinity": True}
expect(aten_ops.ctc_loss(*speech.values(), *options.values()), -math.log(0.75))
expect(aten_ops.ctc_loss(**speech, **options, normalize=False), -math.log(3))
expect(aten_ops.CTCLoss(*options.values())(*speech.values()), -math.log(0.75))
expect(aten_ops.CTCLoss(**options, normalize=False)(**speech), -math.log(3))
lattice = {"logits": torch.zeros(1, 2, 2, 2), "targets": [[0]]}
lattice |= {"logit_lengths": [2], "target_lengths": [1], "blank": -1}
expect(aten_ops.rnnt_loss(*lattice.values()), 2 * LOG2)
expect(aten_ops.rnnt_loss(**lattice, reduction="sum", normalize=False), -LOG2)
audio = {"log_probs": scores, "targets": [1], "input_lengths": None, "target_lengths": None}
for path in (aten_ops.forced_align(scores, [1]), aten_ops.forced_align(**audio, blank=0)):
    expect_fields(path, aten_ops.LabelsAndScores, labels=[1, 0], scores=[1, 3])
span = aten_ops.TokenSpan(token=1, start=0, end=1, score=1.0)
assert aten_ops.token_spans(*path) == aten_ops.token_spans(**path._asdict(), blank=0) == [span]

chain = {"emissions": zeros, "transitions": zeros, "start": None, "end": None, "lengths": None}
for posterior in (aten_ops.chain_posterior(*chain.values()), aten_ops.chain_posterior(**chain)):
    values = {"log_partition": 2 * LOG2, "log_marginals": -LOG2, "transition_counts": 0.25}
    expect_fields(posterior, aten_ops.Posterior, **values)
filtered = aten_ops.chain_filter(**{name: x for name, x in chain.items() if name != "end"})
expect_fields(filtered, aten_ops.Filtered, log_filtered=-LOG2, log_normalizers=LOG2)
certain = chain | {"emissions": 100 * scores}
expect(aten_ops.chain_sample(**certain, num_samples=3, generator=None), [1, 0])
bands = aten_ops.Bands(scores=zeros, offsets=[0, 1])
expect(aten_ops.chain_log_partition(zeros, bands), math.log(3))
expect(aten_ops.chain_marginals(zeros, bands).sum(), 2)
expect(aten_ops.chain_viterbi(scores, bands).scores, 3)

crf = aten_ops.CRF.from_labels(labels=["B-PER", "I-PER"], dtype=torch.float32)
for parameter in crf.parameters():
    torch.nn.init.zeros_(parameter)
mask = torch.tensor([[True, True]])
expect(crf(zeros[None], labels[None], mask=mask, ignore_index=-1), LOG2)
expect(crf.marginals(zeros[None], mask=mask), [[1, 0], [0.5, 0.5]])
expect(crf.decode(scores[None], mask=mask), 0)
