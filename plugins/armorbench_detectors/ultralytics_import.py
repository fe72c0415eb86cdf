"""Importing Ultralytics without its side effects."""

import contextlib
import io
import os
import sys
from functools import cache

import numpy as np
import torch
from PIL import Image

from armorbench import cache_dir


@cache
def import_ultralytics() -> None:
    """Import it offline, with no installs, and put back the settings and functions that it replaces.

    A program that imported Ultralytics itself keeps the set-up that it chose.
    """
    if "ultralytics" in sys.modules:
        return
    import cv2

    settings = cache_dir() / "ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    environment, torch_threads, opencv_threads = dict(os.environ), torch.get_num_threads(), cv2.getNumThreads()
    save, open_image = torch.save, Image.open  # its `Image.open` runs pip when a file is unreadable
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(settings))
    try:
        # Its logger binds to stdout, which belongs to `--json`.
        with np.printoptions(), contextlib.redirect_stdout(io.StringIO()):
            import ultralytics.nn.tasks  # noqa: F401
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)
        torch.set_printoptions(profile="default")
        torch.save, Image.open = save, open_image
