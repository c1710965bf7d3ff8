"""What goes wrong on purpose, everywhere or for one archive."""

from random import Random
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Rate = Annotated[float, Field(ge=0, le=1)]


class Corruption(BaseModel):
    """Entries that have all the values of `where` are sent with those of `set`, and without the fields of `drop`."""

    model_config = ConfigDict(extra="forbid")

    where: dict[str, Any]
    set: dict[str, Any] = {}
    drop: list[str] = []

    def applied(self, entry: dict[str, Any]) -> dict[str, Any]:
        if not self.where.items() <= entry.items():
            return entry
        return {name: value for name, value in (entry | self.set).items() if name not in self.drop}


class Faults(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    latency_ms: Annotated[float, Field(ge=0)] = 0
    apt_latency_ms: Annotated[float, Field(ge=0)] = 0
    hang: Literal["api", "apt", "all"] | None = None
    corrupt: Corruption | None = None
    error_rate: Rate = 0
    error_query: dict[str, str] = {}
    error_status: Annotated[int, Field(ge=400, le=599)] = 503
    error_body_bytes: Annotated[int, Field(ge=0, le=100_000_000)] = 0
    timeout_above_rows: Annotated[int, Field(ge=0)] | None = None
    disconnect_rate: Rate = 0
    lost_answer_rate: Rate = 0
    lost_answer: Literal["error", "disconnect"] = "error"
    copy_delay_ms: Annotated[float, Field(ge=0)] = 300
    ungenerated_rate: Rate = 0
    drop_rate: Rate = 0
    duplicate_rate: Rate = 0
    reorder: Rate = 0
    retry_scale: Annotated[float, Field(gt=0)] = 1
    seed: int | None = None


class FaultPlan:
    """Faults by scope: an archive's path, or None for all. An archive's own settings win."""

    def __init__(self) -> None:
        self._settings: dict[str | None, dict[str, Any]] = {None: {}}
        self._faults: dict[str | None, Faults] = {None: Faults()}
        self._dice: dict[tuple[str | None, str], Random] = {}

    def update(self, scope: str | None, settings: dict[str, Any]) -> None:
        self._settings.setdefault(scope, {}).update(settings)
        self._faults = {key: Faults(**self._settings[None] | own) for key, own in self._settings.items()}
        if "seed" in settings:
            self._dice = {key: dice for key, dice in self._dice.items() if scope not in (None, key[0])}

    def of(self, scope: str | None) -> Faults:
        return self._faults.get(scope, self._faults[None])

    def dice(self, scope: str | None, purpose: str) -> Random:
        """Each purpose has dice of its own, so that a seed loses the same webhooks however often a client polls."""
        key = scope if scope in self._faults else None, purpose
        if key not in self._dice:
            seed = self.of(scope).seed
            self._dice[key] = Random(None if seed is None else f"{seed} {purpose}")
        return self._dice[key]

    def strikes(self, scope: str | None, rate_name: str) -> bool:
        rate: float = getattr(self.of(scope), rate_name)
        return rate > 0 and self.dice(scope, rate_name).random() < rate
