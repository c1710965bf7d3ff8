"""Uploads and stages for the benchmarks. A new seed gives inputs that nothing was tuned to."""

import random
import string

from ppaflow.api.base import Json
from ppaflow_sandbox.subscription import job_stage

SERIES = ("jammy", "noble", "resolute")


def uploads(archive: str, count: int, architectures: tuple[str, ...] = ("amd64",)) -> list[Json]:
    """Each of another package, so that no run waits for its turn."""

    def upload(index: int) -> Json:
        name = "".join(random.choices(string.ascii_lowercase, k=random.randint(3, 20))) + random.choice(
            ("", "++", ".0")
        )
        series = random.choice(SERIES)
        version = f"{random.randint(0, 20)}.{random.randint(0, 99)}{random.choice(('', '~rc1', '+git7'))}-1~{series}1"
        source = {"archive": archive, "package": f"{name}-{index}", "version": version, "series": series}
        return source | {"architectures": list(architectures)}

    return [upload(index) for index in range(count)]


def builds(uploaded: list[Json]) -> list[Json]:
    """They finish in no order."""
    source = ("archive", "package", "version", "series")
    finished = [
        {field: upload[field] for field in source} | {"architecture": architecture, "status": "FULLYBUILT"}
        for upload in uploaded
        for architecture in upload["architectures"]
    ]
    return random.sample(finished, len(finished))


def chain(length: int, when: str = "SourceAccepted") -> list[Json]:
    return [job_stage("s0", when), *(job_stage(f"s{n}", needs=[f"s{n - 1}"]) for n in range(1, length))]
