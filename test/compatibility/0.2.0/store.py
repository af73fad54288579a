"""Wrote the files beside it, with 0.2.0 and torch 2.11.0. They are never written again."""

from pathlib import Path

import aten_ops
import torch

FOLDER = Path(__file__).parent


class NewOperators(torch.nn.Module):
    def forward(self, x, labels):
        one, bands = labels[:1] - 1, aten_ops.Bands(x[:2], [0, 1])
        settings = {"temperature": 0.0, "top_k": 2, "top_p": 0.9, "min_p": 0.1}
        return (
            aten_ops.cross_entropy(x, labels, x[0].abs(), z_loss=0.1, softcap=5.0),
            *aten_ops.token_log_probs(x, labels, temperature=2.0),
            aten_ops.linear_cross_entropy(x, x.T @ x, labels, linear_bias=x[0]),
            *aten_ops.linear_token_log_probs(x, x.T @ x, labels),
            *aten_ops.sample(x, **settings),
            *aten_ops.sample(x, top_k=labels.clamp(max=1), seeds=labels),
            aten_ops.filter_logits(x, **settings),
            aten_ops.filter_logits(x, top_k=labels),
            aten_ops.ctc_loss(x[:, None], labels[None], one + 2, one),
            aten_ops.rnnt_loss(x[None, None], labels[None, 1:], one, one + 1, 0),
            *aten_ops.forced_align(x, labels[:2]),
            *aten_ops.chain_posterior(x, x.T @ x),
            *aten_ops.chain_filter(x, x.T @ x),
            aten_ops.chain_sample(1e4 * x, x.T @ x, num_samples=2),
            aten_ops.chain_log_partition(x, bands),
            aten_ops.chain_marginals(x, bands),
            *aten_ops.chain_viterbi(x, bands),
        )


torch.manual_seed(0)
inputs = x, labels = torch.randn(3, 4), torch.tensor([2, 3, 1])
crf = aten_ops.CRF(4, allowed_transitions=~torch.eye(4, dtype=torch.bool))
for parameter in crf.parameters():
    torch.nn.init.normal_(parameter)
calls = [
    (crf, inputs),
    (aten_ops.CrossEntropyLoss(torch.rand(4), ignore_index=3, z_loss=0.1, softcap=5.0), inputs),
    (aten_ops.CTCLoss(1, "sum", normalize=False), (x[:, None], labels[None], [3], [2])),
    (aten_ops.SamplingProcessor(temperature=0.5, top_k=2, draws=False), (labels, x)),
]
with torch.no_grad():
    torch.save([(each, given, each(*given)) for each, given in calls], FOLDER / "modules.pt")
torch.save([each.state_dict() for each, _ in calls[:2]], FOLDER / "states.pt")

path = aten_ops.forced_align(x, labels[:2])
results = [
    aten_ops.token_log_probs(x, labels),
    aten_ops.sample(x),
    path,
    aten_ops.token_spans(*path)[0],
    aten_ops.chain_posterior(x, x.T @ x),
    aten_ops.chain_filter(x, x.T @ x),
    aten_ops.Bands(x[:2], [0, 1]),
]
torch.save([(each, each._asdict()) for each in results], FOLDER / "tuples.pt")

program = torch.export.export(NewOperators(), inputs)
for node in program.graph.nodes:
    node.meta.pop("stack_trace", None)  # it holds the writer's paths
torch.export.save(program, FOLDER / "exported.pt2")
torch.save((inputs, NewOperators()(*inputs)), FOLDER / "exported_call.pt")
