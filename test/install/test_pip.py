"""Installs the package with pip into environments outside the checkout, and uses it there."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
TORCH = Path(torch.__file__).parent


class Pip(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        # With the same relative paths as the main build, ccache has every object.
        self.env = os.environ | {"TMPDIR": folder.name, "CCACHE_BASEDIR": folder.name}
        self.env |= {"SKBUILD_BUILD_DIR": "build/wheel"}
        self.env.pop("PYTHONPATH", None)

        self.source = self.folder / "source"
        shutil.copytree(ROOT, self.source, ignore=shutil.ignore_patterns(".git", "build"))
        self.python = self.folder / "env" / "bin" / "python"
        self.output_of(sys.executable, "-m", "venv", self.folder / "env")
        (self.packages,) = self.folder.glob("env/lib/*/site-packages")
        probe = self.execute(
            self.python, "-m", "pip", "download", "--retries=0", "scikit-build-core"
        )
        if probe.returncode != 0:
            self.skipTest("pip cannot reach a package index")

    def execute(self, *command):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=self.folder, env=self.env, **options)

    def output_of(self, *command):
        result = self.execute(*command)
        self.assertEqual(result.returncode, 0, result.stdout[-4000:])
        return result.stdout

    def pip(self, *arguments):
        return self.output_of(self.python, "-m", "pip", *arguments)

    def share_torch(self):
        (self.packages / "torch.pth").write_text(str(TORCH.parent))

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
