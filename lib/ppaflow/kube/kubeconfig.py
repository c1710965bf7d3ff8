"""Which cluster, and as whom. The client library's loader puts keys in temporary files, and ignores `as`."""

import os
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import quote

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from yarl import URL

from ppaflow.api.base import Json
from ppaflow.base.errors import Stall
from ppaflow.base.text import one_line

POD_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def _beside_kubeconfig(path: str, info: ValidationInfo) -> str:
    return os.path.join(info.context or "", path)


def _decoded(text: str) -> str:
    try:
        return b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        raise ValueError("it is not PEM in base64") from None


_Encoded = Annotated[str, AfterValidator(_decoded)]
_File = Annotated[str, AfterValidator(_beside_kubeconfig)]
_Header = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$")]


class _Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_empty_values(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v not in (None, "")} if isinstance(given, dict) else given


class _Named(_Section):
    name: str = ""
    value: str = ""
    extension: Any = None


class Cluster(_Section):
    server: str
    certificate_authority: _File | None = None
    certificate_authority_data: _Encoded | None = None
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = Field(None, pattern="^https?://")
    extensions: tuple[_Named, ...] = ()

    @model_validator(mode="after")
    def _names_a_host(self) -> Self:
        with suppress(ValueError):
            if URL(self.url).host:
                return self
        raise ValueError("its server is no URL")

    @property
    def url(self) -> str:
        return (self.server if "://" in self.server else f"https://{self.server}").rstrip("/")

    @property
    def authority(self) -> str | None:
        return _content(self.certificate_authority_data, self.certificate_authority)


class Plugin(_Section):
    command: str
    args: tuple[str, ...] = ()
    env: tuple[_Named, ...] = ()
    api_version: str = Field(alias="apiVersion")
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field("IfAvailable", alias="interactiveMode")

    @model_validator(mode="after")
    def _locate(self, info: ValidationInfo) -> Self:
        if os.sep in self.command:
            self.command = _beside_kubeconfig(self.command, info)
        return self


class User(_Section):
    token: str | None = None
    token_file: _File | None = Field(None, alias="tokenFile")
    username: str | None = None
    password: str = ""
    client_certificate: _File | None = None
    client_certificate_data: _Encoded | None = None
    client_key: _File | None = None
    client_key_data: _Encoded | None = None
    plugin: Plugin | None = Field(None, alias="exec")
    auth_provider: Json | None = None
    as_user: _Header | None = Field(None, alias="as")
    as_uid: _Header | None = None
    as_groups: tuple[_Header, ...] = ()
    as_user_extra: dict[str, tuple[_Header, ...]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_a_user(self) -> Self:
        if not self.as_user and (self.as_uid or self.as_groups or self.as_user_extra):
            raise ValueError("as-uid, as-groups and as-user-extra need `as`")
        return self

    @property
    def certificate(self) -> str | None:
        return _content(self.client_certificate_data, self.client_certificate)

    @property
    def key(self) -> str | None:
        return _content(self.client_key_data, self.client_key)

    @property
    def impersonation(self) -> list[tuple[str, str]]:
        headers = [("User", self.as_user), ("Uid", self.as_uid), *(("Group", group) for group in self.as_groups)]
        for key, values in self.as_user_extra.items():
            headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
        return [(f"Impersonate-{name}", value) for name, value in headers if value is not None]


class Context(NamedTuple):
    source: str
    cluster: Cluster
    user: User
    namespace: str = "default"


def find_context(name: str | None) -> Context:
    """As kubectl does: KUBECONFIG, then ~/.kube/config, then the Pod's own account."""
    setting = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    if files := [path for path in map(os.path.expanduser, setting.split(os.pathsep)) if os.path.exists(path)]:
        source = f"the kubeconfig {setting}"
        try:
            return _read(source, files, name)
        except (OSError, ValueError, TypeError, AttributeError, yaml.YAMLError) as error:
            raise unusable(source, error) from None
    if not (host := os.environ.get("KUBERNETES_SERVICE_HOST")):
        raise Stall("NoCluster", f"There is no kubeconfig at {setting}. Set KUBECONFIG.")
    server = f"https://{f'[{host}]' if ':' in host else host}:{os.environ.get('KUBERNETES_SERVICE_PORT', 443)}"
    cluster = Cluster.model_validate({"server": server, "certificate-authority": str(POD_ACCOUNT / "ca.crt")})
    user, own = User.model_validate({"tokenFile": str(POD_ACCOUNT / "token")}), POD_ACCOUNT / "namespace"
    return Context("the Pod's ServiceAccount", cluster, user, own.read_text().strip() if own.exists() else "default")


def unusable(source: str, error: Exception) -> Stall:
    # A parser's own message would quote the file, tokens included.
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc'])) or error.title.lower()}: {first['msg']}"
    elif isinstance(error, OSError) or type(error) is ValueError:
        cause = str(error)
    elif isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        cause = f"line {error.problem_mark.line + 1} is not YAML"
    else:
        cause = "it is malformed"
    return Stall("NoCluster", f"Cannot use {source} ({one_line(cause, 500)}).")


def _read(source: str, files: list[str], name: str | None) -> Context:
    """The first file that sets a name wins."""
    entries: dict[tuple[str, str], tuple[Json, str]] = {}
    for path in files:
        config = yaml.safe_load(Path(path).read_bytes()) or {}
        name = name or config.get("current-context")
        for kind in ("context", "cluster", "user"):
            for entry in config.get(f"{kind}s") or ():
                found = entry.get(kind) or {}, os.path.dirname(os.path.abspath(path))
                entries.setdefault((kind, str(entry.get("name"))), found)

    def named(kind: str, name: object) -> tuple[Json, str]:
        if (kind, str(name)) not in entries:
            raise ValueError(f"it has no {kind} {name}" if name else f"no {kind} is chosen")
        return entries[kind, str(name)]

    context, _ = named("context", name)
    cluster, cluster_home = named("cluster", context.get("cluster"))
    user, user_home = entries.get(("user", str(context.get("user"))), ({}, ""))
    return Context(
        source,
        Cluster.model_validate(cluster, context=cluster_home),
        User.model_validate(user, context=user_home),
        str(context.get("namespace") or "default"),
    )


def _content(data: str | None, path: str | None) -> str | None:
    return data or (Path(path).read_text(errors="ignore") if path else None)
