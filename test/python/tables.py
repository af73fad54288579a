"""Gathers each family's table.py, whose entries drive the tests that every operator must pass.

ROWS           calls under each of PyTorch's features, such as vmap and DTensor
DRAWS          optional: the random operators, which have no rows
FUNCTIONS      of one (2, 3, 2) tensor, for gradcheck: ours, and the same in stock operators
EXPANDED       arguments for a batch of any size, from x(*shape) and labels that take no memory
GROWTH         sizes from which time and memory grow no faster than the work, by "operator [note]"
OUT_OF_MEMORY  shapes and further arguments of a call that is starved of GPU memory
OP_INFOS       PyTorch's descriptions of its own operators, and the overrides that each must reach
WORKLOADS      small cases of the benchmark, whose checks must refuse a wrong result

ATEN_OPS_FAMILY keeps them to one family.
"""

import importlib
import os
from pathlib import Path

_ALL = {
    path.parent.name: vars(importlib.import_module(f"{path.parent.name}.table"))
    for path in sorted(Path(__file__).parents[1].glob("*/table.py"))
}
_CHOSEN = [table for name, table in _ALL.items() if os.environ.get("ATEN_OPS_FAMILY", name) == name]


def _listed(name):
    return [entry for table in _CHOSEN for entry in table[name]]


def _merged(name):
    return {key: entry for table in _CHOSEN for key, entry in table[name].items()}


OPERATORS = {row.operator for table in _ALL.values() for row in table["ROWS"]}
OPERATORS |= {name for table in _ALL.values() for name in table.get("DRAWS", ())}
ROWS, WORKLOADS = map(_listed, ["ROWS", "WORKLOADS"])
FUNCTIONS, EXPANDED, GROWTH, OUT_OF_MEMORY, OP_INFOS = map(
    _merged, ["FUNCTIONS", "EXPANDED", "GROWTH", "OUT_OF_MEMORY", "OP_INFOS"]
)
