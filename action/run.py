"""The last step of action.yml: runs the command, and writes the outputs and the job summary.

It needs only the standard library, since ppaflow may be installed for another Python.
"""

import glob
import html
import json
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

Json = dict[str, Any]

OPTIONS = (
    *("series", "series-suffix", "arch", "exclude", "timeout", "interval"),
    *("until", "appear-timeout", "retry", "log-lines", "to", "to-series", "assume"),
)
FLAGS = {"all": "true", "force": "true", "dry-run": "true", "wait": "false"}
"""Each with the value that is not the default."""
RESULTS = ("success", "failed", "usage", "never-appeared", "timed-out", "removed", "would-break")
USAGE = 2
# GitHub takes 1 MiB of outputs, counted in UTF-16, and as much of a summary.
MOST_JSON = 256 << 10
MOST_ROWS = 100
LONGEST_TEXT = 1000


class BadInput(Exception):
    pass


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def arguments() -> list[str]:
    if (command := given("command")) not in ("wait", "promote"):
        raise BadInput("command must be wait or promote.")
    if not given("archive"):
        raise BadInput("archive is required, such as ppa:acme/nightly.")
    words = [given("archive"), *packages()]
    if any(word.startswith("-") for word in words):
        raise BadInput("archive and packages take no options. Each option is an input of its own.")
    words += (f"--{name}={given(name)}" for name in OPTIONS if given(name))
    for name, unusual in FLAGS.items():
        if (value := given(name).lower()) not in ("", "true", "false"):
            raise BadInput(f"{name} must be true or false.")
        if value == unusual:
            words.append(f"--{name}" if unusual == "true" else f"--no-{name}")
    return [command, *words, "--output=json"]


def packages() -> Iterator[str]:
    for line in map(str.strip, given("packages").splitlines()):
        for word in [line] if line.endswith(".changes") and glob.glob(line) else line.split():
            # A glob that finds nothing stays, to be refused. To drop it could leave the whole PPA.
            yield from (sorted(glob.glob(word)) if word.endswith(".changes") else []) or [word]


def run(words: Sequence[str]) -> Json:
    """The command's result, or else its error in the same form."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("INPUT_")}
    if given("credentials"):
        env["PPAFLOW_CREDENTIALS"] = given("credentials")
    # Its progress goes to the log as it comes, and the runner must read no command in that.
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    printed, last = "", "ppaflow ended without a word."
    try:
        with subprocess.Popen(
            ["ppaflow", *words],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            assert process.stdout
            for line in process.stdout:
                # No line of progress is a lone brace, and the result comes last.
                if line == "{\n":
                    printed = line + process.stdout.read()
                else:
                    last = line.strip()
                    print(line.rstrip("\n"), flush=True)
    except FileNotFoundError:
        raise BadInput("ppaflow is not on the PATH. Leave the input install at true.") from None
    finally:
        print(f"::{resume}::", flush=True)
    result: Json = json.loads(printed) if printed else {"message": last.removeprefix("error: ")}
    return {**result, "exitCode": process.returncode if process.returncode >= 0 else 128 - process.returncode}


def one_line(text: object) -> str:
    line = "".join(c if c.isprintable() else " " for c in str(text)).replace("##[", "## [")
    return line if len(line) <= LONGEST_TEXT else f"{line[:LONGEST_TEXT]}..."


def outputs(result: Json) -> dict[str, str]:
    """Each is one line, so none can begin another."""
    code, whole = result["exitCode"], json.dumps(result, separators=(",", ":"))
    found = [each for each in result.get("releases", ()) if each["exitCode"] != RESULTS.index("never-appeared")]
    copied = [{**each, "series": each["toSeries"]} for each in result.get("copies", ()) if each["state"] != "Skipped"]
    names = dict.fromkeys("{package}={version}/{series}".format(**each) for each in found + copied if each["version"])
    return {
        "exit-code": str(code),
        "result": RESULTS[code] if code < len(RESULTS) else "failed",
        "message": one_line(result["message"]),
        "packages": " ".join(name for name in names if re.fullmatch(r"[A-Za-z0-9.+~:=/-]+", name)),
        "json": whole if len(whole) <= MOST_JSON else "",
    }


def code(text: object) -> str:
    """Only in code does GitHub leave mentions, issue numbers and addresses alone. Entities keep Markdown out too."""
    escaped = re.sub(r"[`*_\[\]\\|$]", lambda mark: f"&#{ord(mark[0])};", html.escape(one_line(text)))
    return f"<code>{escaped}</code>" if text else ""


def build_line(build: Json) -> str:
    url = build.get("logUrl") or ""
    is_launchpads = re.fullmatch(r"https://launchpad(librarian)?\.net/[A-Za-z0-9%/.+~:_-]{1,1000}", url)
    text = code(f"{build['architecture']}: {build['state']}")
    return f'<a href="{url}">{text}</a>' if is_launchpads else text


def table(header: Sequence[str], rows: Sequence[Iterable[str]]) -> Iterator[str]:
    if rows:
        yield "<table>"
        yield f"<tr>{''.join(f'<th>{each}</th>' for each in header)}</tr>"
        yield from (f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows[:MOST_ROWS])
        yield "</table>"
    if rows[MOST_ROWS:]:
        yield f"<p>And {len(rows) - MOST_ROWS} more.</p>"


def summary(result: Json, word: str) -> Iterator[str]:
    """HTML without an empty line, in which Markdown has no meaning."""
    yield f"<h3>ppaflow: {word.replace('-', ' ')}</h3>"
    yield f"<p>{code(result['message'])}</p>"
    yield from table(["Would be uninstallable"], [[code(each)] for each in result.get("problems", ())])
    yield from (f"<p>{code(result[name])}</p>" for name in ("advice", "command") if result.get(name))
    releases = [
        [
            *(code(each[name]) for name in ("package", "version", "series", "message")),
            "<br>".join(map(build_line, each["builds"])),
        ]
        for each in sorted(result.get("releases", ()), key=lambda each: not each["exitCode"])
    ]
    yield from table(["Package", "Version", "Series", "State", "Builds"], releases)
    fields = ("package", "version", "series", "archive", "toSeries", "state", "message")
    copies = [[code(each.get(name)) for name in fields] for each in result.get("copies", ())]
    yield from table(["Package", "Version", "Series", "To", "To series", "State", "Note"], copies)


def append(variable: str, lines: Iterable[str]) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def main() -> int:
    try:
        result = run(arguments())
    except BadInput as bad:
        result = {"exitCode": USAGE, "message": str(bad)}
    values = outputs(result)
    append("GITHUB_OUTPUT", (f"{name}={value}" for name, value in values.items()))
    append("GITHUB_STEP_SUMMARY", summary(result, values["result"]))
    if result["exitCode"]:
        print(f"::error title=ppaflow::{values['message'].replace('%', '%25')}")
    return int(result["exitCode"])


if __name__ == "__main__":
    sys.exit(main())
