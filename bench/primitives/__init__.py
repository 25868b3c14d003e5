"""Every primitive of a recipe beside numpy and PyTorch. See __main__.py."""

import os

# Before either library is loaded: idle threads spin, and that would count against the peers.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
