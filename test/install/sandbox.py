import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch

from toolchain.shell import copy_sources

TORCH = Path(torch.__file__).parent


class Sandbox(unittest.TestCase):
    """A copy of the sources and a new Python environment, outside the checkout."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        # With the same relative paths as the main build, ccache has every object.
        self.env = os.environ | {"TMPDIR": folder.name, "CCACHE_BASEDIR": folder.name}
        self.env |= {"SKBUILD_BUILD_DIR": "build/wheel"}
        self.env.pop("PYTHONPATH", None)

        self.source = self.folder / "source"
        copy_sources(self.source)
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
