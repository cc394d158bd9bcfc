"""The packages that a run needs. A checkout's scripts can be started without them."""

import importlib.util

from augsuite.errors import UsageError

# By module.
PACKAGES = {
    "numpy": "numpy",
    "llvmlite": "llvmlite",
    "cv2": "opencv-python-headless",
    "PIL": "Pillow",
    "nibabel": "nibabel",
    "soundfile": "soundfile",
    "openpyxl": "openpyxl",
    "rich": "rich",
    "filelock": "filelock",
    "threadpoolctl": "threadpoolctl",
}


def require() -> None:
    if missing := [package for module, package in PACKAGES.items() if importlib.util.find_spec(module) is None]:
        raise UsageError(f"dependencies are missing: pip install {' '.join(missing)}")
