"""Plans a model that has a custom operator, without its hints and then with them.

python custom_operator.py
"""

from pathlib import Path

import foldplan
from onnx import parser

MODEL = """
<ir_version: 9, opset_import: ["": 18, "splat": 1]>
render (float[points, 14] gaussians) => (float[?, ?, ?] picture) {
    image = splat.Rasterize<height = 1080, width = 1920>(gaussians)
    picture = Sigmoid(image)
}
"""
HINTS = Path(__file__).with_name("custom_operator.hints.json")


def main() -> None:
    model = parser.parse_model(MODEL)
    for hints in (None, HINTS):
        plan = foldplan.plan(model, device_budget="8GiB", dim={"points": 1_000_000}, hints=hints)
        print(f"{'With' if hints else 'Without'} hints, fits: {plan.fits}")
        for unknown in plan["run"]["unknown"]:
            print(f"  unknown: {unknown['reason']}")
    print(f"  peak: {plan['run']['peak_bytes']} bytes")


if __name__ == "__main__":
    main()
