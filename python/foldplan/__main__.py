"""The foldplan command: this process becomes the native program."""

import os
import sys

from foldplan._library import NATIVE


def main() -> None:
    os.execv(NATIVE / "bin" / "foldplan", ["foldplan", *sys.argv[1:]])


if __name__ == "__main__":
    main()
