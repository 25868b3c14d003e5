"""The foldplan command: this process becomes the native program, unless it is to verify."""

import os
import sys

from foldplan._native import NATIVE, name_nvidia_packages
from foldplan._verify import command


def main() -> None:
    words = sys.argv[1:]
    if words[:2] == ["help", "verify"]:
        words = ["verify", "--help"]
    if words[:1] == ["verify"]:
        sys.exit(command.main(words[1:]))
    name_nvidia_packages()
    os.execv(NATIVE / "bin" / "foldplan", ["foldplan", *words])


if __name__ == "__main__":
    main()
