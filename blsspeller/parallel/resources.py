"""What a command may use of the machine. Nothing here changes a result."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from blsspeller.errors import SettingsError

_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
MEGABYTE = _UNITS["M"]
DEFAULT_MEMORY = 4 * _UNITS["G"]

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def parse_size(text: str) -> int:
    """The bytes in a size such as 4G, 1.5GiB or 500mb. Units are powers of 1,024."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([KMGT])(I?B)?", text.strip().upper())
    if match is None:
        raise SettingsError(f"{text!r} is not a size with a unit, such as 4G or 500M")
    return int(float(match[1]) * _UNITS[match[2]])


def format_size(size: float) -> str:
    """A number of bytes as `parse_size` reads it: 1.5G."""
    unit = next((unit for unit in "TGM" if size >= _UNITS[unit]), "K")
    return f"{size / _UNITS[unit]:.1f}".removesuffix(".0") + unit


def usable_cpus() -> int:
    """The CPUs left to this process by its affinity, its cgroups and SLURM."""
    has_affinity = hasattr(os, "sched_getaffinity")  # macOS has none
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    limits += _numbers(os.getenv("SLURM_CPUS_PER_TASK") or os.getenv("SLURM_CPUS_ON_NODE", ""))
    for folder in _cgroup_folders("cpu"):
        match _read_numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:  # no limit is "max" or -1, and leaves the period alone
                limits.append(math.ceil(quota / period))
    return min(limits)


def usable_memory() -> int:
    """The bytes left to this process by the machine, its cgroups and SLURM."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroup_folders("memory"):
        limits += _read_numbers(folder, "memory.max", "memory.high", "memory.limit_in_bytes")
    limits += [size * MEGABYTE for size in _numbers(os.getenv("SLURM_MEM_PER_NODE", ""))]
    for size in _numbers(os.getenv("SLURM_MEM_PER_CPU", "")):
        limits.append(size * MEGABYTE * usable_cpus())
    return min(limits)


def _default_memory() -> int:
    return min(DEFAULT_MEMORY, usable_memory() * 9 // 10)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, whose limits bind too. Versions 1 and 2."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for line in lines:
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            yield from (_CGROUP_ROOT / controllers / part for part in (relative, *relative.parents))


def _read_numbers(folder: Path, *names: str) -> list[int]:
    files = [folder / name for name in names if os.access(folder / name, os.R_OK)]
    return _numbers(" ".join(file.read_text() for file in files))


def _numbers(text: str) -> list[int]:
    """The positive whole numbers in a text. Anything else stands for "no limit"."""
    return [int(word) for word in text.split() if word.isdecimal() and int(word) > 0]


@dataclass(frozen=True)
class Resources:
    """The options that all long commands share."""

    jobs: int = field(default_factory=usable_cpus)
    """How many tasks may run at once. Fewer do if `memory` cannot hold so many."""
    memory: int = field(default_factory=_default_memory)
    """Bytes for this process and all its workers together; see `parse_size`."""
    tmp_dir: Path | None = None
    """Where shards are kept, if not in the output folder."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then run the tasks."""
    force: bool = False
    """Replace a finished result, or discard unfinished work with other settings."""
    quiet: bool = False
    """Show no progress."""

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise SettingsError(f"--jobs must be at least 1, not {self.jobs}")
        if self.memory < 1:
            raise SettingsError("--memory must be above 0")

    def ensure_tmp_dir(self) -> Path | None:
        """`tmp_dir`, made if it does not exist yet."""
        if self.tmp_dir:
            self.tmp_dir.mkdir(parents=True, exist_ok=True)
        return self.tmp_dir
