"""Wrote the files beside it, with 0.1.0 and torch 2.11.0. They are never written again."""

from pathlib import Path

import aten_ops
import torch

FOLDER = Path(__file__).parent


class EveryOperator(torch.nn.Module):
    def forward(self, x, labels):
        square = x[:, :3]
        chain = (x.unsqueeze(0), x.T @ x, x[0], x[1], labels[:1])
        return (
            aten_ops.softmax(x, 1),
            aten_ops.log_softmax(x, None, torch.float64),
            aten_ops.logsumexp(x, [0], True),
            aten_ops.multi_margin_loss(x, labels, 2, 0.5, x[0].abs(), "none"),
            aten_ops.linear_combination(x, square),
            aten_ops.log_matmul(square, x),
            *aten_ops.max_matmul(square, x),
            aten_ops.matrix_exp(square),
            aten_ops.chain_log_partition(*chain),
            aten_ops.chain_marginals(*chain),
            *aten_ops.chain_viterbi(*chain),
        )


torch.manual_seed(0)
inputs = x, labels = torch.randn(3, 4), torch.tensor([2, 3, 1])
crf = aten_ops.CRF(
    4,
    allowed_transitions=~torch.eye(4, dtype=torch.bool),
    allowed_start=torch.tensor([False, True, True, True]),
    allowed_end=torch.tensor([True, True, False, False]),
)
for parameter in crf.parameters():
    torch.nn.init.normal_(parameter)
margin = aten_ops.MultiMarginLoss(2, 0.5, torch.rand(4), "sum")

for name, module in {"crf": crf, "margin": margin}.items():
    torch.save(module, FOLDER / f"{name}.pt")
    torch.save(module.state_dict(), FOLDER / f"{name}_state.pt")
torch.save([aten_ops.max_matmul(x, x.T), aten_ops.chain_viterbi(x, x.T @ x)], FOLDER / "tuples.pt")

program = torch.export.export(EveryOperator(), inputs)
for node in program.graph.nodes:
    node.meta.pop("stack_trace", None)  # it holds the writer's paths
torch.export.save(program, FOLDER / "exported.pt2")

with torch.no_grad():
    expected = {
        "inputs": inputs,
        "crf": crf(*inputs),
        "decoded": crf.decode(x),
        "margin": margin(*inputs),
        "exported": EveryOperator()(*inputs),
    }
torch.save(expected, FOLDER / "expected.pt")
