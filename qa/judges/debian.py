"""Debian 12's indexes, as apt fetches them."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from qa.judges.programs import ARCHITECTURE

MIRROR = "http://deb.debian.org/debian"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def packages(suite: str, mirror: str = MIRROR) -> str:
    with TemporaryDirectory() as directory:
        # Run as root, apt downloads as another user.
        Path(directory).chmod(0o755)
        Path(directory, "partial").mkdir()
        Path(directory, "sources.list").write_text(
            f"deb [arch={ARCHITECTURE} signed-by={KEYRING}] {mirror} {suite} main\n"
        )
        options = {
            "Dir::Etc::SourceList": f"{directory}/sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": directory,
            "Dir::Cache": directory,
            "Acquire::GzipIndexes": "false",
            "Acquire::Languages": "none",
        }
        command = [
            "apt-get",
            "update",
            "-qq",
            "--error-on=any",
            *(f"-o{name}={value}" for name, value in options.items()),
        ]
        subprocess.run(command, check=True)
        return next(Path(directory).glob("*_Packages")).read_text()
