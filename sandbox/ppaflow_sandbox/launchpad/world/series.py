"""Ubuntu's series and their architectures."""

from dataclasses import dataclass
from datetime import UTC, datetime

from .states import SeriesStatus

NOMINATED_ARCHITECTURE = "amd64"
VARIANTS = {"amd64v3": "amd64"}
_BEFORE_RISCV = ("amd64", "arm64", "armhf", "i386", "ppc64el", "s390x")
_PORTS = tuple(sorted((*_BEFORE_RISCV, "riscv64")))
ARCHITECTURES = tuple(sorted((*_PORTS, *VARIANTS)))

_SERIES = (
    ("stonking", "26.10", SeriesStatus.DEVELOPMENT, None, ARCHITECTURES),
    ("resolute", "26.04", SeriesStatus.CURRENT, "2026-04-23", ARCHITECTURES),
    ("questing", "25.10", SeriesStatus.SUPPORTED, "2025-10-09", ARCHITECTURES),
    ("plucky", "25.04", SeriesStatus.OBSOLETE, "2025-04-17", _PORTS),
    ("oracular", "24.10", SeriesStatus.OBSOLETE, "2024-10-10", _PORTS),
    ("noble", "24.04", SeriesStatus.SUPPORTED, "2024-04-25", _PORTS),
    ("mantic", "23.10", SeriesStatus.OBSOLETE, "2023-10-12", _PORTS),
    ("lunar", "23.04", SeriesStatus.OBSOLETE, "2023-04-20", _PORTS),
    ("kinetic", "22.10", SeriesStatus.OBSOLETE, "2022-10-20", _PORTS),
    ("jammy", "22.04", SeriesStatus.SUPPORTED, "2022-04-21", _PORTS),
    ("impish", "21.10", SeriesStatus.OBSOLETE, "2021-10-14", _PORTS),
    ("hirsute", "21.04", SeriesStatus.OBSOLETE, "2021-04-22", _PORTS),
    ("groovy", "20.10", SeriesStatus.OBSOLETE, "2020-10-22", _PORTS),
    ("focal", "20.04", SeriesStatus.SUPPORTED, "2020-04-23", _PORTS),
    # Launchpad calls a series supported for as long as it has any paid support.
    ("bionic", "18.04", SeriesStatus.SUPPORTED, "2018-04-26", _BEFORE_RISCV),
    ("xenial", "16.04", SeriesStatus.SUPPORTED, "2016-04-21", _BEFORE_RISCV),
    ("trusty", "14.04", SeriesStatus.SUPPORTED, "2014-04-17", _BEFORE_RISCV[:-1]),
)


@dataclass(eq=False, slots=True)
class Series:
    name: str
    version: str
    status: SeriesStatus
    released: datetime | None
    architectures: tuple[str, ...]

    @property
    def path(self) -> str:
        return f"/ubuntu/{self.name}"

    @property
    def supported(self) -> bool:
        return self.status in (SeriesStatus.CURRENT, SeriesStatus.SUPPORTED)

    @property
    def active(self) -> bool:
        return self.supported or self.status in (SeriesStatus.DEVELOPMENT, SeriesStatus.FROZEN)


@dataclass(frozen=True, slots=True)
class ArchSeries:
    series: Series
    architecture: str

    @property
    def path(self) -> str:
        return f"{self.series.path}/{self.architecture}"


def ubuntu_series() -> dict[str, Series]:
    """A fresh set of series by name, newest first."""
    return {
        name: Series(name, version, status, datetime.fromisoformat(day).replace(tzinfo=UTC) if day else None, ports)
        for name, version, status, day, ports in _SERIES
    }
