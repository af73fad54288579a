"""Installs the package with pip into environments outside the checkout, and uses it there."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from unittest import mock

import torch
from sandbox import Sandbox


class Pip(Sandbox):
    def assert_it_runs(self):
        report = self.output_of(self.python, "-m", "aten_ops")
        (metadata,) = self.packages.glob("aten_ops-*.dist-info")
        self.assertIn(f"aten_ops {metadata.stem.partition('-')[2]} ", report)
        self.assertTrue((self.packages / "aten_ops" / "py.typed").exists())
        self.assertNotIn("Requires-Dist", (metadata / "METADATA").read_text())

    def assert_the_variable_alone_overrides(self):
        script = self.folder / "train.py"
        script.write_text("import sys, torch\ntorch.ones(2).softmax(0)\nprint(*sys.modules)")
        self.assertNotIn("aten_ops", self.output_of(self.python, script).split())
        with mock.patch.dict(self.env, ATEN_OPS_OVERRIDE="report"):
            torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
            output = self.output_of(self.python, *torchrun, "--nproc-per-node=2", script)
            self.assertEqual(output.count("_softmax: 1 ran our kernels"), 2)
            # Now the entry point is called in the midst of the package's own import.
            script = "import aten_ops, torch; torch.ones(2).softmax(0)"
            self.assertIn("_softmax: 1 ran our kernels", self.output_of(self.python, "-c", script))

    def build_wheel_as_the_error_advises(self):
        """The Python that builds has no torch, as where an installer isolates the build."""
        result = self.execute(self.python, "-m", "pip", "wheel", self.source)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("Install torch first", " ".join(result.stdout.split()))
        (option,) = re.findall("-C cmake.define.*", result.stdout)
        path = f"PATH={Path(sys.executable).parent}:$PATH"
        self.output_of("bash", "-c", f"{path}; {self.python} -m pip wheel {option} {self.source}")

    def test_wheel_serves_python_and_cmake(self):
        self.build_wheel_as_the_error_advises()
        self.share_torch()
        self.pip("install", "--no-index", *self.folder.glob("aten_ops-*.whl"))
        shutil.move(self.source / "test" / "consumer", self.folder)
        shutil.rmtree(self.source)
        self.assert_it_runs()
        self.assert_the_variable_alone_overrides()

        script = "import aten_ops; print(aten_ops.cmake_prefix_path)"
        prefix = self.output_of(self.python, "-W", "ignore", "-c", script).strip()
        cmake = os.environ["CMAKE_EXECUTABLE"]
        self.output_of(cmake, "-S", "consumer", "-B", "binaries", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.output_of(cmake, "--build", "binaries", "--target", "typed")
        self.output_of(self.folder / "binaries" / "typed")

    def test_git_url_installs_and_a_torch_mismatch_names_it(self):
        self.share_torch()
        git = ["git", "-C", self.source, "-c", "user.name=test", "-c", "user.email=test@invalid"]
        for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            self.output_of(*git, *command)
        url = f"git+{self.source.as_uri()}"
        self.pip("install", url)
        self.assert_it_runs()

        record = self.packages / "aten_ops" / "build.json"
        record.write_text(json.dumps(json.loads(record.read_text()) | {"torch": "1.99"}))
        result = self.execute(self.python, "-c", "import aten_ops")
        for fact in ("ImportError", "torch 1.99", torch.__version__, "--force-reinstall", url):
            self.assertIn(fact, result.stdout)

        self.env["ATEN_OPS_OVERRIDE"] = "1"
        output = self.output_of(self.python, "-W", "error", "-c", "import torch")
        self.assertEqual(output.count("OVERRIDE is ignored: aten_ops was built for torch 1.99"), 1)
