"""The docs' Python snippets, schemas and links. The install suite runs the other snippets."""

import re
import unittest
from importlib.util import find_spec
from types import SimpleNamespace

import aten_ops
import torch

from toolchain import snippets
from toolchain.shell import ROOT


class Model(torch.nn.Module):
    """A classifier of images or, given labels, a language model."""

    def __init__(self):
        super().__init__()
        self.lm_head = torch.nn.Linear(4, 3)

    def forward(self, x, labels=None):
        if labels is None:
            return self.lm_head(x)
        logits = self.lm_head(torch.eye(4)[x])
        return SimpleNamespace(loss=torch.nn.functional.cross_entropy(logits, labels))


def names_that_snippets_assume():
    return {
        "aten_ops": aten_ops,
        "logits": torch.randn(2, 3),
        "sequence_logits": torch.randn(2, 4, 3),
        "tokens": torch.randint(3, (2, 4)),
        "advantages": torch.randn(2, 1),
        "state": torch.randn(2, 3),
        "transitions": torch.randn(3, 3),
        "class_weights": torch.rand(3),
        "model": Model(),
        "input_ids": torch.tensor([3, 1]),
        "hidden": torch.randn(2, 4, 8),
        "head": torch.nn.Linear(8, 3),
        "criterion": torch.nn.CrossEntropyLoss(),
        "images": torch.randn(2, 4),
        "labels": torch.tensor([0, 2]),
        "emissions": torch.randn(2, 3, 3),
        "tags": torch.tensor([[0, 1, 2], [1, 1, 0]]),
        "lengths": torch.tensor([3, 2]),
    }


class Docs(unittest.TestCase):
    def test_each_snippet_is_a_diagram_or_in_a_language_that_a_test_takes(self):
        languages = {snippet.language for snippet in snippets.every()}
        self.assertEqual(languages, {"", "cmake", "cpp", "python", "sh", "text"})

    def test_python_snippets_run(self):
        for snippet in snippets.written_in("python"):
            with self.subTest(snippet.page):
                if "from transformers" in snippet.code and not find_spec("transformers"):
                    self.skipTest("transformers is not installed")
                before = aten_ops.override_counts()
                exec(snippet.code, names_that_snippets_assume())
                is_overridden = aten_ops.override_counts() != before
                self.assertEqual(is_overridden, "overrides()" in snippet.code)

    def test_schemas_are_the_registered_ones(self):
        lines = "".join(snippet.code for snippet in snippets.written_in("")).splitlines()
        documented = {str(torch._C.parse_schema(f"aten_ops::{line}")) for line in lines}
        registered = {
            str(schema)
            for schema in torch._C._jit_get_all_schemas()
            if re.match("aten_ops::[^_]", schema.name)
        }
        self.assertEqual(documented, registered)

    def test_files_that_are_named_exist(self):
        folders = "aten_ops|dispatch|native|registration|test|tools"
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
            text = page.read_text(encoding="utf-8")
            paths = [page.parent / link for link in re.findall(r"\]\(([\w./]+)[#)]", text)]
            paths += [ROOT / path for path in re.findall(rf"`((?:{folders})/[\w./]*)", text)]
            missing = [path for path in paths if not path.exists()]
            self.assertEqual(missing, [], page.name)
