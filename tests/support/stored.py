"""What earlier releases left: their files, and programs that were written for them."""

from support.command import ROOT

STORED = ROOT / "tests" / "stored"
RELEASE = STORED / "0.1.0"


def assert_holds(new, old, where="plan"):
    """`new` has all that `old` has, and perhaps more keys."""
    if isinstance(old, dict):
        for key, member in old.items():
            assert_holds(new[key], member, f"{where}.{key}")
    elif isinstance(old, list):
        for a, b in zip(new, old, strict=True):
            assert_holds(a, b, f"{where}[]")
    else:
        assert new == old, where
