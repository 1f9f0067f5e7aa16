"""What this machine and this installation offer, and whether the network may be used."""

import importlib.util
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath

from zhuyi.errors import UserError

_OFFLINE = ContextVar("offline", default=False)


@contextmanager
def offline_mode(is_on: bool = True) -> Iterator[None]:
    """Nothing is contacted within the block. An inner block can't allow it again."""
    token = _OFFLINE.set(is_on or _OFFLINE.get())
    try:
        yield
    finally:
        _OFFLINE.reset(token)


def is_offline() -> bool:
    """Whoever has set the hub's variable expects no download from anywhere else either."""
    values = (os.environ.get(name, "") for name in ("ZHUYI_OFFLINE", "HF_HUB_OFFLINE"))
    return _OFFLINE.get() or any(v.lower() not in ("", "0", "false", "no", "off") for v in values)


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if a container's CPU quota says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


def cpu_quota(root: Path = Path("/")) -> float:
    """In cores: the tightest limit on this process's control group, or on any group above it."""
    try:
        groups = (root / "proc/self/cgroup").read_text("utf-8", "replace").splitlines()
    except OSError:
        return math.inf
    quotas = [math.inf]
    for _, controllers, group in (line.split(":", 2) for line in groups):
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 has a hierarchy for each controller; version 2 has one, and names none.
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        # A container sees its own group at the top, under whatever path it is listed.
        path = PurePosixPath(group.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / p for p in (path, *path.parents)):
            with suppress(OSError, ValueError):  # no such group, or the quota is "max"
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if int(quota) > 0:
                    quotas.append(int(quota) / int(period))
    return min(quotas)


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def require_extra(package: str, extra: str, purpose: str) -> None:
    if not installed(package):
        raise UserError(
            f"{purpose} needs the package '{package}'. "
            f'In Zhuyi\'s source folder, run: pip install ".[{extra}]"'
        )
