"""Settings, read from PPAFLOW_* environment variables."""

import os
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, HttpUrl, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ppaflow.base.errors import Stall


def _root(url: str) -> str:
    HttpUrl(url)
    return url.strip().rstrip("/") + "/"


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "ppaflow", "indexes")


RootUrl = Annotated[str, AfterValidator(_root)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PPAFLOW_", env_ignore_empty=True, str_strip_whitespace=True)


class ServiceSettings(Settings):
    """What the receiver and the operator have in common."""

    namespace: str = Field("ppaflow", pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"


class LaunchpadSettings(Settings):
    launchpad_url: Annotated[RootUrl, AfterValidator(lambda url: url.removesuffix("devel/"))] = (
        "https://api.launchpad.net/"
    )
    apt_url: RootUrl = "https://ppa.launchpadcontent.net/"
    ubuntu_url: RootUrl | None = None  # None: Ubuntu's own hosts, which differ by architecture
    cache_dir: Path = Field(default_factory=_user_cache)
    launchpad_concurrency: int = Field(6, ge=1, le=32)
    launchpad_budget: float = Field(2.5, ge=0.1, le=1000)  # requests a second
    launchpad_timeout: float = Field(30, gt=0)


S = TypeVar("S", bound=Settings)


def load_settings(kind: type[S]) -> S:
    try:
        return kind()
    except ValidationError as error:
        causes = (f"PPAFLOW_{str(each['loc'][0]).upper()}: {each['msg']}" for each in error.errors())
        raise Stall("InvalidSettings", "; ".join(causes)) from None
