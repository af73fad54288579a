"""The public names are those of public.txt, and the programs of each release still run."""

import re
import runpy
import subprocess
import unittest
from pathlib import Path

import aten_ops
import torch

FOLDER = Path(__file__).parent
LIBRARY = Path(aten_ops.__file__).parent / "lib" / "libaten_ops.so"


def listed(kind):
    lines = (FOLDER / "public.txt").read_text().splitlines()
    return {line.split(maxsplit=1)[1] for line in lines if line.startswith(f"{kind} ")}


def schemas():
    every = map(str, torch._C._jit_get_all_schemas())
    return {schema for schema in every if re.match("aten_ops::[^_]", schema)}


def symbols():
    """Without the namespaces of the arguments' types, which differ between versions of torch."""
    command = ["nm", "--dynamic", "--defined-only", "--demangle", LIBRARY]
    lines = subprocess.check_output(command, text=True).splitlines()
    return {re.sub(r"\b(?!aten_ops)\w+::", "", line.split(maxsplit=2)[2]) for line in lines}


class Interface(unittest.TestCase):
    def test_schemas(self):
        self.assertEqual(schemas(), listed("schema"))

    def test_exported_cpp_signatures(self):
        self.assertEqual(symbols(), listed("c++"))

    def test_python_names(self):
        self.assertEqual(set(aten_ops.__all__), listed("python"))

    def test_each_releases_python_program_runs(self):
        programs = sorted(FOLDER.glob("*/program.py"))
        self.assertTrue(programs)
        for program in programs:
            with self.subTest(program.parent.name):
                runpy.run_path(str(program))
