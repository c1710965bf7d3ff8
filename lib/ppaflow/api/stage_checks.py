"""The mistakes in stages that the API server refuses, as CEL. The compiler refuses each too, and a test compares."""

from collections.abc import Iterator, Sequence

from ppaflow.api.base import Json, rules

_RULES = "x-kubernetes-validations"
_SOURCES = ("Release", "Version", "Set")
_PERS_OF_TRIGGERS = {
    ("SourceAccepted", "SourcePublished", "StageFailed"): (*_SOURCES, "Snapshot"),
    ("BinaryAccepted",): ("Architecture",),
    ("Recovered", "BuildFailed", "BuildBlocked"): (*_SOURCES, "Architecture"),
    ("Stalled", "Removed"): _SOURCES,
    ("UploadRejected", "UploadUnapproved", "ApprovalPending"): ("Release",),
}
_LIMITS_OF_ACTIONS: dict[str, dict[str, Sequence[str]]] = {
    "install": {"when": ("Published",), "per": ("Architecture", "Release")},
    "promote": {
        "when": ("Published", "SourceAccepted", "SourcePublished", "Built", "Recovered"),
        "per": (*_SOURCES, "Snapshot"),
    },
    "retryBuild": {"when": ("BuildFailed",), "per": ("Architecture",)},
}


def of_a_stage(actions: Sequence[str]) -> Json:
    checks = rules(
        (
            " + ".join(f"(has(self.{action}) ? 1 : 0)" for action in actions) + " == 1",
            f"give the stage exactly one of {', '.join(actions[:-1])} and {actions[-1]}",
        ),
        (
            "has(self.when) || has(self.install) || has(self.retryBuild) || (has(self.needs) && size(self.needs) > 0)",
            "give the stage a when, such as Published, or the stages that it needs",
        ),
    )
    return {_RULES: checks[_RULES] + [each for check in _combinations() for each in _unless_stored(*check)]}


def _combinations() -> Iterator[tuple[str, str]]:
    for action, limits in _LIMITS_OF_ACTIONS.items():
        for field, values in limits.items():
            rule = f"!has(self.{action}) || !has(self.{field}) || self.{field} in {list(values)}"
            yield rule, f"with {action}, {field} must be {_either(values)}"
    for triggers, pers in _PERS_OF_TRIGGERS.items():
        rule = f"!has(self.when) || !has(self.per) || !(self.when in {list(triggers)}) || self.per in {list(pers)}"
        yield rule, f"on {_either(triggers)}, per must be {_either(pers)}"
    yield (
        "!has(self.when) || self.when != 'Stalled' || has(self.after)",
        "on Stalled, after must say how long a release may take, such as 6h",
    )
    others = " || ".join(f"has(self.{action})" for action in _LIMITS_OF_ACTIONS)
    yield (
        f"!has(self.after) || (has(self.when) ? self.when == 'Stalled' : !({others}))",
        "only a stage on Stalled has after",
    )
    yield "!has(self.needs) || !(self.name in self.needs)", "a stage cannot need itself"


def of_all_stages() -> Json:
    are_known = "!has(s.needs) || sets.contains(self.map(t, t.name), s.needs)"
    naming = f"'stage %s needs one that does not exist'.format([self.map(s, !({are_known}), s.name)[0]])"
    checks = _unless_stored(f"self.all(s, {are_known})", "a stage needs one that does not exist")
    return {_RULES: [each | {"messageExpression": naming} for each in checks]}


def _unless_stored(rule: str, message: str) -> list[Json]:
    """A mistake that was stored before its rule existed must not block the status, nor the finalizer's removal.

    Kubernetes' own allowance, like `self == oldSelf`, fails wherever a field has no schema, such as a Job's spec.
    It takes two rules, since the API server cannot estimate the cost of reading an optional oldSelf.
    """
    return [
        {"rule": f"oldSelf.hasValue() || ({rule})", "message": message, "optionalOldSelf": True},
        {"rule": f"({rule}) || !({rule.replace('self.', 'oldSelf.')})", "message": message},
    ]


def _either(words: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))
