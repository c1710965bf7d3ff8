"""The bodies of notifications: a Slack-compatible message for the person on call, or a CloudEvent."""

import html
import re
from collections.abc import Iterator
from urllib.parse import quote

from ppaflow.api.base import Json
from ppaflow.api.stage import Trigger
from ppaflow.rules.status import Outcome, build_outcome
from ppaflow.text import listing, one_line

MAX_TEXT = 12_000
"""Mattermost takes 16,383 characters, and Slack more."""

_HEADLINES = {
    Trigger.SOURCE_ACCEPTED: "was accepted",
    Trigger.SOURCE_PUBLISHED: "has its source published",
    Trigger.BINARY_ACCEPTED: "has its binaries accepted",
    Trigger.UPLOAD_REJECTED: "was rejected",
    Trigger.UPLOAD_UNAPPROVED: "awaits approval in Launchpad",
    Trigger.BUILT: "is built",
    Trigger.PUBLISHED: "is installable",
    Trigger.BUILD_FAILED: "failed to build",
    Trigger.BUILD_BLOCKED: "is waiting for a build dependency",
    Trigger.RECOVERED: "builds again",
    Trigger.STALLED: "is still not installable",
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
    headline = f"{_code(_subject(context))} {_HEADLINES[context['trigger']]} in {_code(context['archive'])}"
    lines = list(_details(context))
    footer = _code(f"kubectl -n {context['namespace']} describe stagerun {context['cause'] or context['run']}")
    shown: list[str] = []
    for line in lines:
        if sum(map(len, shown)) + len(line) > MAX_TEXT:
            shown.append(f"and {len(lines) - len(shown)} more")
            break
        shown.append(line)
    return {"text": "\n".join([headline, *shown, footer]), "unfurl_links": False}


def _subject(context: Json) -> str:
    package = context["package"] or listing(member["package"] for member in context["members"])
    return " ".join(filter(None, (package, context["version"]))) or f"Upload {context['upload']}"


def _details(context: Json) -> Iterator[str]:
    trigger = context["trigger"]
    if trigger == Trigger.UPLOAD_REJECTED and not context["cause"]:
        yield "Launchpad gives the reason only in its e-mail to the uploader."
    if trigger in (Trigger.STAGE_FAILED, Trigger.APPROVAL_PENDING, Trigger.STALLED, Trigger.RECOVERED, Trigger.REMOVED):
        yield _code(context["message"])
    if context["needs"]:
        yield f"Stages that succeeded: {_code(listing(context['needs']))}"
    for member in context["members"]:
        where = f"{_code(member['package'] + ' ' + member['version'])} in {_code(member['series'])}"
        builds = [each for each in member["builds"] if build_outcome(each["state"]) in _WORTH_LISTING.get(trigger, ())]
        if not builds:
            architectures = ", ".join(build["architecture"] for build in member["builds"])
            yield f"• {where}" + (f": {_code(architectures)}" if architectures else "")
        for build in builds:
            state = build["state"] + (f" on {build['dependencies']}" if build["dependencies"] else "")
            link = _link(build["logUrl"], "log") or _link(build["url"], "build")
            yield f"• {where} on {_code(build['architecture'])}: {_code(state)} {link}".rstrip()


def _code(text: str) -> str:
    """Outside a code span, the tildes of a version would strike text through, and <!channel> would ring everybody."""
    return "`" + html.escape(one_line(text, 600), quote=False).replace("`", "'") + "`"


def _link(url: str | None, label: str) -> str:
    return f"<{quote(url, safe=':/~+%@=?')}|{label}>" if url and re.match("https?://", url) else ""
