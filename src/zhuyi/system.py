"""What this machine and this installation offer."""

import importlib.util
import os

from zhuyi.errors import UserError


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def require_extra(package: str, extra: str, purpose: str) -> None:
    if not installed(package):
        raise UserError(
            f"{purpose} needs the package '{package}'. "
            f'In Zhuyi\'s source folder, run: pip install ".[{extra}]"'
        )
