"""Time armorbench beside its peers: one process, the same model, frames and threads. Run it on an idle machine.

python benchmarks/speed [PART ...] [--site NAME] [--device D]
"""

import argparse
import importlib
import json
import platform
from importlib.metadata import version
from pathlib import Path

import torch
from workload import Workload

PARTS = ["crafting", "convergence", "fine_tuning", "scoring", "pad", "steps", "wide"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}; and table_1, if named")
parser.add_argument("--site", default="madison")
parser.add_argument("--device")
parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "results")
arguments = parser.parse_args()

work = Workload(arguments.site, arguments.device)
path = arguments.out / f"speed-{work.device.type}.json"
figures = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
for part in arguments.parts:
    torch.manual_seed(0)
    measured = importlib.import_module(part).measure(work)
    setting = {
        "site": arguments.site,
        "device": torch.cuda.get_device_name(work.device) if work.device.type == "cuda" else platform.machine(),
        "threads": torch.get_num_threads(),
        "versions": {name: version(name) for name in ("torch", "ultralytics")},
    }
    figures[part] = json.loads(
        json.dumps(measured | {"setting": setting}), parse_float=lambda x: float(f"{float(x):.4g}")
    )
    print(part, json.dumps(figures[part]), flush=True)
    path.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
