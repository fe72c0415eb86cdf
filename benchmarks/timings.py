"""Time the commands and the slow defenses. Run it on an idle machine; it needs `armorbench data fetch pad-s`."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def command(*arguments: str, store: str) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    started, environment = time.perf_counter(), os.environ | {"ARMORBENCH_CACHE": store}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "armorbench", *arguments], env=environment, cwd=store, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"'armorbench {' '.join(arguments)}' failed.")
    return time.perf_counter() - started, usage.ru_maxrss / 1e6


def per_frame(name: str) -> float:
    """Seconds that a defense's input transform takes on a patched 256 px demo frame."""
    import torch

    from armorbench import Frames, Geometry, Registry
    from armorbench.data.crops import whole_frame
    from armorbench.patches.render import apply_patch
    from armorbench_sites import Demo

    torch.manual_seed(0)
    frames, geometry = Frames.decode(list(Demo(shots=1).frames())[:12], [1.0] * 12), Geometry(0.3, (36, 17))
    defense, seconds = Registry.discover().get("defense", name).build(), []
    for index in range(len(frames)):
        image = apply_patch(whole_frame(frames, index), torch.rand(3, 8, 10).round(), geometry).images
        started = time.perf_counter()
        defense.preprocess(image)
        seconds.append(time.perf_counter() - started)
    return statistics.mean(seconds[1:])  # the first also loads libraries and weights


def main() -> None:
    job, timings = ("run", "--defense", "armor", "--attack", "on-da"), {}
    with tempfile.TemporaryDirectory() as store:
        timings["help"] = statistics.median(command("--help", store=store)[0] for _ in range(5))
        timings["cold"], timings["memory"] = command(*job, store=store)
        timings["repeat"] = statistics.median(command(*job, store=store)[0] for _ in range(3))
    timings |= {name: per_frame(name) for name in ("pad", "pad-s")}
    text = json.dumps({name: round(value, 3) for name, value in timings.items()}, indent=1)
    (RESULTS / "timings.json").write_text(text + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
