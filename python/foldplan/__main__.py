"""The foldplan command: this process becomes the native program."""

import os
import sys

from foldplan._native import NATIVE, name_nvidia_packages


def main() -> None:
    name_nvidia_packages()
    os.execv(NATIVE / "bin" / "foldplan", ["foldplan", *sys.argv[1:]])


if __name__ == "__main__":
    main()
