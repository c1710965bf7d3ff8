"""The bodies of notifications: a Slack-compatible message for the person on call, or a CloudEvent."""

import html
import re
from collections.abc import Iterator
from itertools import accumulate
from urllib.parse import quote

from ppaflow.api.base import Json
from ppaflow.api.stage import Trigger
from ppaflow.base.text import listing, one_line
from ppaflow.model.states import Outcome, build_outcome

MAX_TEXT = 1_800
"""Discord takes 2,000 characters, and counts them after it has rewritten the links. Slack and Mattermost take more."""
MAX_LINK = 600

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


def cloud_event(context: Json) -> Json:
    return {
        "specversion": "1.0",
        "id": context["idempotencyKey"],
        "source": f"/namespaces/{context['namespace']}/ppasubscriptions/{context['subscription']}",
        "type": f"dev.ppaflow.{context['trigger']}",
        "subject": _subject(context),
        "time": context["time"],
        "datacontenttype": "application/json",
        "data": context,
    }


def slack(context: Json) -> Json:
    if not context["version"]:
        # Most of a snapshot is unchanged, and only the first of its members fit.
        newest = sorted(context["members"], key=lambda member: member["acceptedAt"] or "", reverse=True)
        context = context | {"members": newest}
    headline = f"{_code(_subject(context))} {HEADLINES[context['trigger']]} in {_code(context['archive'])}"
    footer = _code(f"kubectl -n {context['namespace']} describe stagerun {context['cause'] or context['run']}", 400)
    room = MAX_TEXT - _length(headline + footer)
    # It is better to name every failure than to link to every log.
    for merged, linked in ((False, True), (True, True), (True, False)):
        lines = list(_details(context, merged, linked))
        shown = sum(used <= room for used in accumulate(_length(line) + 1 for line in lines))
        if shown == len(lines):
            break
    more = [f"and {len(lines) - shown} more"] if shown < len(lines) else []
    return {"text": "\n".join([headline, *lines[:shown], *more, footer]), "unfurl_links": False}


def _subject(context: Json) -> str:
    package = context["package"] or listing(member["package"] for member in context["members"])
    return " ".join(filter(None, (package, context["version"]))) or f"Upload {context['upload']}"


def _details(context: Json, merged: bool, linked: bool) -> Iterator[str]:
    """`merged`: a release's builds in one state share a line, and the link of the first."""
    trigger = context["trigger"]
    if trigger == Trigger.UPLOAD_REJECTED and not context["cause"]:
        yield "Launchpad gives the reason only in its e-mail to the uploader."
    if trigger in (Trigger.STAGE_FAILED, Trigger.APPROVAL_PENDING, Trigger.STALLED, Trigger.RECOVERED, Trigger.REMOVED):
        yield _code(context["message"], 600)
    if context["needs"]:
        yield f"Stages that succeeded: {_code(listing(context['needs']))}"
    for member in context["members"]:
        where = f"{_code(member['package'] + ' ' + member['version'])} in {_code(member['series'])}"
        builds = [each for each in member["builds"] if build_outcome(each["state"]) in _WORTH_LISTING.get(trigger, ())]
        if not builds:
            architectures = context["architecture"] or ", ".join(build["architecture"] for build in member["builds"])
            yield f"• {where}" + (f": {_code(architectures)}" if architectures else "")
        alike: dict[tuple[str, int], list[Json]] = {}
        for index, build in enumerate(builds):
            state = build["state"] + (f" on {build['dependencies']}" if build["dependencies"] else "")
            alike.setdefault((state, 0 if merged else index), []).append(build)
        for (state, _), same in alike.items():
            architectures = listing((build["architecture"] for build in same), 12)
            link = (_link(same[0]["logUrl"], "log") or _link(same[0]["url"], "build")) if linked else ""
            yield f"• {where} on {_code(architectures)}: {_code(state)} {link}".rstrip()


def _length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _code(text: str, limit: int = 300) -> str:
    """Outside a code span, the tildes of a version would strike text through, and <!channel> would ring everybody."""
    for length in range(limit, 0, -10):
        # Not every server overlooks an @everyone in a code span.
        plain = one_line(text, length).replace("`", "'").replace("@", "@\N{ZERO WIDTH SPACE}")
        if _length(escaped := html.escape(plain, quote=False)) <= limit:
            break
    return f"`{escaped}`"


def _link(url: str | None, label: str) -> str:
    target = quote(url or "", safe=":/~+%=?")
    return f"<{target}|{label}>" if re.match("https?://", target) and len(target) <= MAX_LINK else ""
