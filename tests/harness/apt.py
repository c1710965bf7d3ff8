"""The real apt and dpkg, on a root of their own that knows one repository."""

import os
import re
import shutil
import subprocess

import pytest

from ppaflow_sandbox.web import pool

needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")


class Apt:
    def __init__(self, root, repository, series="noble"):
        for directory in ("lists/partial", "archives/partial", "var/lib/dpkg", "var/log/apt"):
            (root / directory).mkdir(parents=True)
        status = root / "var/lib/dpkg/status"
        status.touch()
        origin, owner, name = re.fullmatch(r"(.*)/ppa/(.*)/(.*)/ubuntu", repository).groups()
        key = pool.request("GET", f"{origin}/devel/~{owner}/+archive/ubuntu/{name}?ws.op=getSigningKeyData").json()
        (root / "key.asc").write_text(key)
        (root / "sources.list").write_text(f"deb [signed-by={root}/key.asc] {repository} {series} main\n")
        settings = dict.fromkeys(("Dir", "Dir::State", "Dir::Cache", "Dir::Etc"), root)
        settings |= {"Dir::State::status": status, "APT::Architecture": "amd64", "APT::Sandbox::User": "root"}
        options = (f"--root={root}", f"--log={root}/dpkg.log", "--force-not-root", "--force-architecture")
        lines = [*settings.items(), *(("DPkg::Options::", option) for option in options)]
        (root / "conf").write_text("".join(f'{name} "{value}";\n' for name, value in lines))
        self._root = root
        self._env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "APT_CONFIG": str(root / "conf")}

    def _run(self, *command):
        result = subprocess.run(command, env=self._env, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def policy(self, package):
        self._run("apt-get", "update")
        return self._run("apt-cache", "policy", package)

    def install(self, package):
        """Returns every package that is now installed, with its version."""
        self._run("apt-get", "update")
        self._run("apt-get", "install", "--yes", package)
        listed = self._run("dpkg-query", f"--admindir={self._root}/var/lib/dpkg", "--show")
        return dict(line.split() for line in listed.splitlines())
