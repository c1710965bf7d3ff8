"""The ways in which Launchpad says no. Each is answered as plain text."""

from pydantic import ValidationError


class Refusal(Exception):
    status = 400


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class MethodNotAllowed(Refusal):
    status = 405


class PreconditionFailed(Refusal):
    status = 412


def describe(error: ValidationError) -> str:
    """One line for each field that is wrong."""
    return "\n".join(
        f"{'.'.join(map(str, problem['loc'])) or 'body'}: {problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors()
    )
