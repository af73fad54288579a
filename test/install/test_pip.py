"""Installs the package with pip into environments outside the checkout, and uses it there."""

import json
import os
import shutil

import torch
from sandbox import Sandbox


class Pip(Sandbox):
    def assert_it_runs(self):
        report = self.output_of(self.python, "-m", "aten_ops")
        (metadata,) = self.packages.glob("aten_ops-*.dist-info")
        self.assertIn(f"aten_ops {metadata.stem.partition('-')[2]} ", report)
        self.assertTrue((self.packages / "aten_ops" / "py.typed").exists())
        self.assertNotIn("Requires-Dist", (metadata / "METADATA").read_text())

    def test_wheel_serves_python_and_cmake(self):
        self.share_torch()
        self.pip("wheel", self.source)
        self.pip("install", "--no-index", *self.folder.glob("aten_ops-*.whl"))
        shutil.move(self.source / "test" / "consumer", self.folder)
        shutil.rmtree(self.source)
        self.assert_it_runs()

        script = "import aten_ops; print(aten_ops.cmake_prefix_path)"
        prefix = self.output_of(self.python, "-W", "ignore", "-c", script).strip()
        cmake = os.environ["CMAKE_COMMAND"]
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

    def test_without_torch_the_build_says_what_to_do(self):
        result = self.execute(self.python, "-m", "pip", "install", self.source)
        self.assertNotEqual(result.returncode, 0)
        self.assertRegex(
            " ".join(result.stdout.split()), "Install torch first.*--no-build-isolation"
        )
