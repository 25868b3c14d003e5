"""What drawing costs: time, boxes, the report's size and speed, and memory inside a fold.

python -m bench.pictures CORPUS/*.onnx CORPUS/*.pt2 [--browser] [--fold-budget MIB]

Drawing is timed as `foldplan render`, so it includes reading the plan back. With --browser,
Chromium opens the report, and its slowest response to a click, a zoom, a sort or a search is timed.
With --fold-budget, each model is also folded under that budget, with every report.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

from bench.measure import FOLDPLAN, MIB, Run, fold_command, measure, remove
from tests.support.browser import Browser

MOST_SECONDS, MOST_BOXES, MOST_REPORT_BYTES, MOST_RESPONSE_SECONDS = 5, 300, 10_000_000, 1
ACTIONS = [
    "chooseStep(steps.length >> 1)",
    "openDownTo(steps[chosenStep])",
    "zoomBy(0.5, chosenStep)",
    "document.querySelector('#tensors th button').click()",
    "search.value = 'float 1'; filterTensors()",
]


def must(run: Run) -> Run:
    if run.failure:
        sys.exit(run.failure)
    return run


def browse(browser: Browser, report: Path) -> tuple[float, float]:
    """Seconds to open the report, and for the slowest action with the layout after it."""
    start = time.perf_counter()
    browser.open(report)
    opening = time.perf_counter() - start
    timed = "{ const t = performance.now(); %s; document.body.offsetTop; performance.now() - t }"
    slowest = max(browser.evaluate(timed % action) for action in ACTIONS) / 1000
    if browser.complaints():
        sys.exit(f"{report}: {browser.complaints()}")
    return opening, slowest


def draw(model: Path, folder: Path, browser: Browser | None) -> bool:
    plan, svg, report = (folder / f"plan.{extension}" for extension in ("json", "svg", "html"))
    planning = must(measure([FOLDPLAN, "plan", model, "--json", plan]))
    drawing = must(measure([FOLDPLAN, "render", plan, "-o", svg]))
    must(measure([FOLDPLAN, "render", plan, "-o", report]))
    boxes = len(re.findall(r'<g id="p\d+_box_', svg.read_text()))
    size = report.stat().st_size
    opening, slowest = browse(browser, report) if browser else (0, 0)
    is_good = (
        drawing.seconds < MOST_SECONDS
        and 0 < boxes <= MOST_BOXES
        and size < MOST_REPORT_BYTES
        and slowest < MOST_RESPONSE_SECONDS
    )
    print(
        f"{model.name:32} plan {planning.seconds:5.2f} s, draw {drawing.seconds:4.2f} s "
        f"({drawing.cpu_seconds:.2f} of CPU), {boxes:2} boxes, report {size / 1e6:4.2f} MB"
        + (f", opens in {opening:.2f} s, responds in {slowest:.2f} s" if browser else "")
        + ("" if is_good else "  FAILED"),
        flush=True,
    )
    return is_good


def fold(model: Path, folder: Path, budget_mib: int) -> bool:
    output = folder / f"out{model.suffix}"
    pictures = [folder / f"fold.{extension}" for extension in ("svg", "html", "png")]
    reports = ["--json", folder / "fold.json", *(f"--graph={path}" for path in pictures)]
    options = ["--host-budget", f"{budget_mib}MiB", "--no-sync", *reports]
    run = measure(fold_command(model, output, *options))
    drawn = " ".join(path.suffix for path in pictures if path.exists())
    for path in (output, *pictures):
        remove(path)
    is_good = run.peak_bytes <= budget_mib * MIB
    outcome = run.failure or f"peak {run.peak_bytes / MIB:.1f} MiB with {drawn}"
    print(f"{'':32} fold: {outcome}{'' if is_good else '  FAILED'}", flush=True)
    return is_good


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.pictures", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--browser", action="store_true")
    parser.add_argument("--fold-budget", type=int, metavar="MIB")
    args = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        browser = Browser(folder / "profile") if args.browser else None
        for model in args.models:
            results.append(draw(model, folder, browser))
            if args.fold_budget:
                results.append(fold(model, folder, args.fold_budget))
        if browser:
            browser.close()
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
