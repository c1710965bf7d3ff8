"""A Slack-compatible message, for a person in a chat room."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from ppaflow.api.base import Json
from ppaflow.api.run import RunPhase, Waivable
from ppaflow.api.stage import Trigger
from ppaflow.base.text import listing
from ppaflow.model.states import Outcome, build_outcome
from ppaflow_operator.actions.notify import failures, promotions
from ppaflow_operator.actions.notify.markup import code, counted, length, link, names

MAX_TEXT = 1_800
"""Discord takes 2,000 characters, and counts them after it has rewritten the links. Slack and Mattermost take more."""
MAX_DECISIONS = 3
"""Lines for waivers, and as many for earlier approvals."""
MAX_SNAPSHOT_LINES = 8

HEADLINES = {
    Trigger.SOURCE_ACCEPTED: "was accepted",
    Trigger.SOURCE_PUBLISHED: "has its source published",
    Trigger.BINARY_ACCEPTED: "has its binaries accepted",
    Trigger.UPLOAD_REJECTED: "was rejected",
    Trigger.UPLOAD_UNAPPROVED: "awaits approval in Launchpad",
    Trigger.BUILT: "is built",
    Trigger.PUBLISHED: "is published",
    Trigger.BUILD_FAILED: "failed to build",
    Trigger.BUILD_BLOCKED: "is waiting for a build dependency",
    Trigger.RECOVERED: "builds again",
    Trigger.STALLED: "is still not published",
    Trigger.REMOVED: "was removed",
    Trigger.STAGE_FAILED: "has a failed stage",
    Trigger.APPROVAL_PENDING: "awaits approval",
}
_WORTH_LISTING = {
    Trigger.BUILD_FAILED: {Outcome.FAILED},
    Trigger.BUILD_BLOCKED: {Outcome.BLOCKED},
    Trigger.STALLED: set(Outcome) - {Outcome.SUCCEEDED},
}
WAIVED = {
    Waivable.SOAKING: "the soak",
    Waivable.FROZEN: "the freeze",
    Waivable.NEED_FAILED: "a failed stage",
    Waivable.WAITING_FOR_MEMBERS: "a missing series",
    Waivable.UNINSTALLABLE: "the dependency check",
}


def slack(context: Json) -> Json:
    if context["request"]:
        text = _request(context)
    elif promotions.shipped(context):
        text = _fit(promotions.announcement(context), [[*_background(context), *promotions.changes(context)]])
    elif context["trigger"] == Trigger.STAGE_FAILED and failures.failed_runs(context):
        text = _failure(context)
    else:
        text = _event(context)
    return {"text": text, "unfurl_links": False}


def subject(context: Json) -> str:
    package = context["package"] or listing(member["package"] for member in _members(context))
    return " ".join(filter(None, (package, context["version"]))) or f"Upload {context['upload']}"


def _members(context: Json) -> list[Json]:
    """Most of a snapshot is unchanged, and only the first of its members fit."""
    members: list[Json] = context["members"]
    return members if context["version"] else sorted(members, key=lambda each: each["acceptedAt"] or "", reverse=True)


def _fit(headline: str, versions: Iterable[list[str]], footer: str = "") -> str:
    """With the first version of the lines that fits, or else with what fits of the last."""
    room = MAX_TEXT - length(headline + footer)
    for lines in versions:
        shown = sum(used <= room for used in accumulate(length(line) + 1 for line in lines))
        if shown == len(lines):
            break
    more = f"and {len(lines) - shown} more" if shown < len(lines) else ""
    return "\n".join(filter(None, (headline, *lines[:shown], more, footer)))


def _request(context: Json) -> str:
    request = context["request"]
    lines = list(_background(context))
    if lapsed := request["lapsed"]:
        lines.insert(0, f"The approval by {code(lapsed['by'], 100)} has lapsed, since {code(lapsed['cause'], 150)}")
    if promotions.shipped(context):
        headline = promotions.request(context)
        lines += promotions.changes(context)
    else:
        headline = f"{_headline(context)}, for stage {code(request['stage'], 70)}"
        lines += _releases(context, merged=True, linked=False)
    return _fit(headline, [lines], f"To approve: {code(request['command'], 400)}")


def _failure(context: Json) -> str:
    runs = failures.failed_runs(context)
    stages = sorted({run["stage"] for run in runs})
    if not context["version"] and (packages := sorted({run["package"] for run in runs} - {None})):
        what = names(packages)
    else:
        what = code(subject(context))
    headline = f"{what} failed stage{'s' * (len(stages) > 1)} {names(stages, 3, 150)} in {code(context['archive'])}"
    if not (runs[1:] or runs[0]["terminationMessage"]):
        return _fit(headline, [[code(context["message"], 900)]], _describe(context))
    versions = (list(failures.entries(runs, limit)) for limit in (600, 300, 150))
    job = next((run["run"] for run in runs if run["exitCode"] is not None), None)
    footer = code(f"kubectl -n {context['namespace']} logs job/{job}", 400) if job else _describe(context)
    return _fit(headline + (f": {len(runs)} runs" if runs[1:] else ""), versions, footer)


def _event(context: Json) -> str:
    trigger, notes = context["trigger"], []
    if trigger == Trigger.UPLOAD_REJECTED and not context["cause"]:
        notes.append("Launchpad gives the reason only in its e-mail to the uploader.")
    if trigger in (Trigger.STAGE_FAILED, Trigger.APPROVAL_PENDING, Trigger.STALLED, Trigger.RECOVERED, Trigger.REMOVED):
        notes.append(code(context["message"], 600))
    notes += _background(context)
    # It is better to name every failure than to link to every log.
    versions = (notes + _releases(context, *how) for how in ((False, True), (True, True), (True, False)))
    return _fit(_headline(context), versions, _describe(context))


def _headline(context: Json) -> str:
    return f"{code(subject(context))} {HEADLINES[context['trigger']]} in {code(context['archive'])}"


def _describe(context: Json) -> str:
    return code(f"kubectl -n {context['namespace']} describe stagerun {context['cause'] or context['run']}", 400)


def _background(context: Json) -> Iterator[str]:
    """What people decided on the way, and how the stages before went. A promotion's headline says the rest."""
    waivers, promoting = context["waivers"], {copy["stage"] for copy in context["copies"]}
    for each in waivers[:MAX_DECISIONS]:
        what = " and ".join(WAIVED[reason] for reason in each["passes"])
        yield f"{code(each['by'], 80)} waived {what} for {code(each['stage'], 70)}: {code(each['reason'], 150)}"
    if rest := waivers[MAX_DECISIONS:]:
        yield f"and {counted(len(rest), 'more waiver')}, by {names((each['by'] for each in rest), 3, 100)}"
    for each in [each for each in context["approvals"] if each["stage"] not in promoting][:MAX_DECISIONS]:
        yield f"{code(each['by'], 80)} approved {code(each['stage'], 70)}"
    if failed := failures.failed_runs(context):
        yield f"Stages that failed: {names((run['stage'] for run in failed), 3, 100)}, for {failures.where(failed)}"
    results = context["results"]
    stages = [each["stage"] for each in results] if context["request"] else context["needs"]
    unsaid = promoting | {each["stage"] for each in results if each["phase"] != RunPhase.SUCCEEDED}
    if passed := [stage for stage in stages if stage not in unsaid]:
        yield f"Stages that succeeded: {names(passed, 8)}"


def _releases(context: Json, merged: bool, linked: bool) -> list[str]:
    """`merged`: a release's builds in one state share a line, and the link of the first."""
    listed = _WORTH_LISTING.get(context["trigger"], set())
    lines = []
    for member in _members(context):
        where = f"{code(member['package'] + ' ' + member['version'])} in {code(member['series'])}"
        builds = [each for each in member["builds"] if build_outcome(each["state"]) in listed]
        if not builds:
            architectures = context["architecture"] or ", ".join(build["architecture"] for build in member["builds"])
            lines.append(f"• {where}" + (f": {code(architectures)}" if architectures else ""))
        alike: dict[tuple[str, int], list[Json]] = {}
        for index, build in enumerate(builds):
            state = build["state"] + (f" on {build['dependencies']}" if build["dependencies"] else "")
            alike.setdefault((state, 0 if merged else index), []).append(build)
        for (state, _), same in alike.items():
            architectures = listing((build["architecture"] for build in same), 12)
            log = (link(same[0]["logUrl"], "log") or link(same[0]["url"], "build")) if linked else ""
            lines.append(f"• {where} on {code(architectures)}: {code(state)} {log}".rstrip())
    if not (context["version"] or listed) and (rest := lines[MAX_SNAPSHOT_LINES:]):
        return [*lines[:MAX_SNAPSHOT_LINES], f"• and {counted(len(rest), 'older release')}"]
    return lines
