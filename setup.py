"""The parts of the build that pyproject.toml cannot state: the package list and the bundled bubblewrap."""

import runpy
import sys
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

FOLDERS = ["helpers", "ipc", "sandbox", "supervisor", "worker"]
BUNDLES = sys.platform == "linux"


class BuildWithBubblewrap(build_py):
    def run(self) -> None:
        super().run()
        if BUNDLES:
            package = Path("helpers") if self.editable_mode else Path(self.build_lib, "ramet", "helpers")
            runpy.run_path("helpers/bundle.py")["bundle"](package / "bin")


class PlatformWheel(bdist_wheel):
    """The wheel holds a native program but no extension module, so it fits one platform and any Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", self.plat_name.replace("-", "_").replace(".", "_") if BUNDLES else "any"


setup(
    packages=[f"ramet.{name}" for name in find_packages(include=[f"{folder}*" for folder in FOLDERS])],
    cmdclass={"build_py": BuildWithBubblewrap, "bdist_wheel": PlatformWheel},
)
