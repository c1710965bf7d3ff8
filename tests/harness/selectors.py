"""Kubernetes' label and field selectors, each turned into a test of one object."""

import re

_LABEL_TERM = re.compile(r"(!?)([\w./-]+)(?: *(==?|!=) *([\w.-]*)| +(in|notin) *\((.*)\))?")


def has_labels(selector):
    terms = []
    for term in re.findall(r"(?:[^,(]|\([^)]*\))+", selector):
        absent, key, sign, value, word, listed = _LABEL_TERM.fullmatch(term.strip()).groups()
        if sign:
            terms.append((key, {value}, sign != "!="))
        elif word:
            terms.append((key, {each.strip() for each in listed.split(",")}, word == "in"))
        else:
            terms.append((key, {None}, bool(absent)))
    return lambda body: all(
        (body["metadata"].get("labels", {}).get(key) in values) == wanted for key, values, wanted in terms
    )


def has_fields(selector, selectable):
    """None if the selector names a field that is not selectable."""
    terms = []
    for term in re.findall(r"(?:\\.|[^,])+", selector):
        path, sign, value = re.fullmatch(r"([\w.]+)(==?|!=)(.*)", term).groups()
        if path not in selectable:
            return None
        terms.append((path.split("."), re.sub(r"\\(.)", r"\1", value), sign != "!="))
    return lambda body: all((_field(body, path) == value) == wanted for path, value, wanted in terms)


def _field(body, path):
    for key in path[:-1]:
        body = body.get(key, {})
    return body.get(path[-1], "")
