"""Models that work things out once."""

from typing import Self

from ppaflow.api.base import Model


class Caching(Model):
    """One with a `cached_property`, whose value pydantic would carry over to a changed copy."""

    def but(self, **changes: object) -> Self:
        copy = super().but(**changes)
        for name in copy.__dict__.keys() - type(self).model_fields.keys():
            del copy.__dict__[name]
        return copy
