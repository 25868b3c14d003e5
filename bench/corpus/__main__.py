"""Builds files of the model corpus. X.onnx comes with sample inputs in X.onnx.inputs.npz."""

import argparse
import importlib.util
import subprocess
import sys
from functools import partial
from pathlib import Path

from bench.corpus.catalogue import DEFAULTS, EXPORTS, SYNTHETIC, expand
from bench.corpus.synthetic import deep, heavy
from bench.corpus.wide import wide


def make(path: Path) -> None:
    if match := SYNTHETIC.fullmatch(path.name):
        build = {"heavy": heavy, "deep": deep}.get(match[1]) or partial(wide, match[1])
        build(float(match[2]), path)
    elif not importlib.util.find_spec("torch"):
        sys.exit(f"{path.name} needs PyTorch")
    else:
        from bench.corpus.export import export

        export(EXPORTS[path.name], path)
    print(f"wrote {path}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.corpus", description=__doc__)
    parser.add_argument("out_dir", nargs="?", type=Path, metavar="OUT_DIR")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="model, file, deep-NODES, or KIND-GIB"
    )
    parser.add_argument("--list", action="store_true", help="print the default files and exit")
    args = parser.parse_args()
    if args.list:
        print("\n".join(DEFAULTS))
        return
    if args.out_dir is None:
        parser.error("OUT_DIR is required")
    if unknown := [name for name in args.names if not expand(name)]:
        parser.error(f"unknown model: {', '.join(unknown)} (see --list)")
    files = [file for name in args.names or DEFAULTS for file in expand(name)]
    args.out_dir.mkdir(parents=True, exist_ok=True)
    if len(files) == 1:
        make(args.out_dir / files[0])
        return
    # One process per file returns its memory and keeps a failed export from stopping the rest.
    command = [sys.executable, "-m", "bench.corpus", str(args.out_dir)]
    if failed := [
        file for file in files if subprocess.run([*command, file], check=False).returncode
    ]:
        sys.exit(f"failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
