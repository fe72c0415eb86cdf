"""A benchmark of defenses for aerial car detectors against printable adversarial patches.

The public API is listed in `__init__.pyi`. It loads on first use, so `armorbench --help` never waits for torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
