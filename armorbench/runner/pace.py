"""How long tasks take: a guess at first, then what this machine measured."""

import contextlib
import json

from armorbench.files import write_atomically
from armorbench.runner.graph import Activity, Task
from armorbench.runner.store import Store

# Seconds for a crop or a frame, with yolov3-r18 on two cores.
_GUESS: dict[Activity, float] = {"read": 0.005, "train": 0.003, "craft": 0.0022, "score": 0.011}
_SET_UP = 0.3  # seconds for each task


class Pace:
    def __init__(self, store: Store) -> None:
        self._path = store.root / "pace.json"
        self._measured: dict[str, float] = {}
        with contextlib.suppress(OSError, ValueError):
            self._measured = json.loads(self._path.read_bytes())

    def seconds(self, task: Task) -> float:
        return _SET_UP + task.units * self._measured.get(f"{task.activity} {task.alike}", _GUESS[task.activity])

    def record(self, task: Task, seconds: float) -> None:
        self._measured[f"{task.activity} {task.alike}"] = seconds / task.units
        with contextlib.suppress(OSError):  # an estimate is not worth a run
            write_atomically(self._path, json.dumps(self._measured, indent=1).encode())
