"""The pip commands that suit this installation. augsuite is on no index, so its bare name would find nothing."""

from __future__ import annotations

import importlib.metadata
import json
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

from augsuite import bundled

# Each of these puts its own files in the one folder `cv2`. Ours is first.
_OPENCV = ("opencv-python-headless", "opencv-python", "opencv-contrib-python-headless", "opencv-contrib-python")


def with_extra(extra: str) -> str:
    if not bundled.IS_INSTALLED:
        return f"pip install -e {shlex.quote(f'{bundled.ROOT}[{extra}]')}"
    return f"pip install {_requirement(f'[{extra}]')}"


def restore() -> str:
    if not bundled.IS_INSTALLED:
        return "restore the checkout's files"
    return f"pip install --force-reinstall --no-deps {_requirement('')}"


def _requirement(extras: str) -> str:
    url = _origin()
    return shlex.quote(f"augsuite{extras} @ {url}" if url else f"PATH_OF_THE_WHEEL{extras}")


def _origin() -> str | None:
    """Return the URL that the installer has noted (PEP 610), unless it is that of a file which is gone."""
    try:
        noted = json.loads(importlib.metadata.distribution("augsuite").read_text("direct_url.json") or "{}")
        url, vcs = str(noted["url"]), noted.get("vcs_info")
        parts = urlsplit(url)
        if parts.scheme == "file" and not Path(unquote(parts.path)).exists():
            return None
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
        return f"{url}#subdirectory={noted['subdirectory']}" if "subdirectory" in noted else url
    except (importlib.metadata.PackageNotFoundError, KeyError, ValueError):
        return None


def opencv_packages() -> list[str]:
    return [name for name in _OPENCV if any(importlib.metadata.distributions(name=name))]


def one_opencv() -> str:
    """Uninstalling one takes the other's files too, so all must go. What the user added has more, and comes back."""
    found = opencv_packages()
    windows = any(not name.endswith("-headless") for name in found)
    kept = "opencv" + "-contrib" * any("contrib" in name for name in found) + "-python" + "-headless" * (not windows)
    return f"pip uninstall -y {' '.join(found)} && pip install {kept}"
