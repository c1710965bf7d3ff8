"""Whether a trigger holds for a group: a success for every member, a failure for any."""

from collections.abc import Sequence

from ppaflow.api.reasons import Reason
from ppaflow.api.release import ReleaseKey
from ppaflow.base.text import listing
from ppaflow.model.states import ACTIVE, DELETED, SUPERSEDED
from ppaflow.rules.facts import Facts, Verdict, not_yet, remembered_by_outlook
from ppaflow.rules.groups import Group, member_selector
from ppaflow.rules.judge import NOTHING_FAILED, judge
from ppaflow.rules.pipeline import Selector

NO_MEMBERS = not_yet(Reason.WAITING_FOR_MEMBERS, "No release has this base version.")


def judge_member(
    facts: Facts, selector: Selector, key: ReleaseKey, superseded_ok: bool = False, architecture: str | None = None
) -> Verdict:
    release = facts.release(key) if superseded_ok else None
    return _judge_member(facts, selector, key, bool(release and release.source.status == SUPERSEDED), architecture)


@remembered_by_outlook
def _judge_member(
    facts: Facts, selector: Selector, key: ReleaseKey, superseded_ok: bool, architecture: str | None
) -> Verdict:
    if release := facts.release(key):
        return judge(facts, selector, release, architecture, superseded_ok=superseded_ok)
    return Verdict(None, "NoSuchRelease", f"Launchpad shows no {key}.", gone=True)


def every_member(facts: Facts, selector: Selector, group: Group, superseded_ok: bool = False) -> Verdict:
    return _every_member(facts, selector, group._replace(uploads=frozenset()), superseded_ok)


@remembered_by_outlook
def _every_member(facts: Facts, selector: Selector, group: Group, superseded_ok: bool) -> Verdict:
    keys = group.members
    if group.deleted:
        return Verdict(None, DELETED, f"{group.deleted} {group.version} is deleted in the PPA.", keys, gone=True)
    own = member_selector(selector)
    verdicts = {key: judge_member(facts, own, key, superseded_ok) for key in keys}
    late = [(key, verdict) for key, verdict in verdicts.items() if not verdict.holds]
    if gone := next((verdict for _, verdict in late if verdict.gone), None):
        return gone._replace(members=keys)
    time = max((verdict.time for verdict in verdicts.values() if verdict.time), default=None)
    if group.missing:
        waiting = not_yet(Reason.WAITING_FOR_MEMBERS, f"Waiting for {group.version} of {listing(group.missing)}.")
        is_rest_ready = not late and set(selector.packages_of(group.package)) <= {key.package for key in keys}
        waiting = waiting._replace(missing=group.missing, ready_at=time) if is_rest_ready else waiting
        return waiting._replace(members=keys)
    if late:
        more = f" and {len(late) - 1} more" if len(late) > 1 else ""
        return Verdict(None, Reason.WAITING_FOR_MEMBERS, f"Waiting for {late[0][0]}{more}. {late[0][1].message}", keys)
    if not keys:
        return NO_MEMBERS
    if own is not selector and not any(judge_member(facts, selector, key, superseded_ok).holds for key in keys):
        return NOTHING_FAILED._replace(members=keys)
    return Verdict(time, selector.trigger, f"{selector.trigger} in {listing(key.series for key in keys)}.", keys)


def any_member(facts: Facts, verdicts: dict[ReleaseKey, Verdict]) -> Verdict:
    if holding := {key: verdict for key, verdict in verdicts.items() if verdict.time}:
        first = min(holding.values(), key=lambda verdict: verdict.time or facts.now)
        return first._replace(members=tuple(holding))
    due = min((verdict.due for verdict in verdicts.values() if verdict.due), default=None)
    return verdicts[_most_telling(facts, list(verdicts))]._replace(members=tuple(verdicts), due=due)


def _most_telling(facts: Facts, keys: Sequence[ReleaseKey]) -> ReleaseKey:
    active = (key for key in keys if (release := facts.release(key)) and release.source.status in ACTIVE)
    return next(active, keys[0])
