"""Finds out in a second whether a compile that takes hours will fit on this machine.

python plan_before_compiling.py MODEL DEVICE_BUDGET HOST_BUDGET [DIM=SIZE...]
"""

import sys

import foldplan


def main(model: str, device_budget: str, host_budget: str, *sizes: str) -> int:
    dims = {name: int(size) for name, _, size in (text.rpartition("=") for text in sizes)}
    plan = foldplan.plan(model, device_budget=device_budget, host_budget=host_budget, dim=dims)

    print(plan)
    strategies = plan["compile"]["strategies"]
    if plan.fits is None:
        print("Next: settle the sizes in doubt, and plan again.")
    elif not plan.fits:
        print("Next: do not start the compile.")
    elif strategies["eager"]["fits"]:
        print("Next: compile it as it is.")
    elif len(plan["partitions"]) == 1:
        print("Next: fold it, then compile.")
    else:
        print(f"Next: split it into {len(plan['partitions'])} partitions, and compile each.")
    return 0 if plan.fits else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) >= 4 else __doc__)
