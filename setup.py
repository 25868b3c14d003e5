"""Puts the native program and libraries in the wheel. All else is in pyproject.toml."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


class BuildWithMake(build_py):
    def run(self) -> None:
        super().run()
        native = Path("python" if self.editable_mode else self.build_lib, "foldplan", "native")
        if not shutil.which("make"):
            sys.exit("foldplan cannot be built without make")
        jobs = len(os.sched_getaffinity(0))
        if subprocess.run(["make", f"-j{jobs}", "native", f"NATIVE={native}"]).returncode:
            sys.exit("foldplan could not be built; the reason is above")


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        """Of the system it needs only a glibc as new as the builder's, which the tag says."""
        system, (libc, version) = super().get_tag()[2], platform.libc_ver()
        if libc == "glibc":
            system = "_".join(["manylinux", *version.split(".")[:2], platform.machine()])
        return "py3", "none", system


setup(
    version=re.findall(r'FOLDPLAN_VERSION "(.*)"', Path("api/foldplan.h").read_text())[0],
    distclass=NativeDistribution,
    cmdclass={"build_py": BuildWithMake, "bdist_wheel": WheelForAnyPython},
    options={"build": {"build_base": "build/python"}},
)
