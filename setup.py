"""Puts the native program and libraries in the wheel. All else is in pyproject.toml."""

import os
import re
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


class BuildWithMake(build_py):
    def run(self) -> None:
        super().run()
        native = Path(self.build_lib, "foldplan", "native")
        subprocess.run(["make", f"-j{os.cpu_count()}", "native", f"NATIVE={native}"], check=True)


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r'FOLDPLAN_VERSION "(.*)"', Path("api/foldplan.h").read_text())[0],
    distclass=NativeDistribution,
    cmdclass={"build_py": BuildWithMake, "bdist_wheel": WheelForAnyPython},
    options={"build": {"build_base": "build/python"}},
)
