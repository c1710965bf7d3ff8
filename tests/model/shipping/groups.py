"""Which releases make a whole group in one state of the PPA. It knows how the machine spells its versions."""

from model.shipping.pipeline import base_of, lane, rank
from model.specs import PACKAGES


class Shelf:
    """One state of the PPA, in the series that a subscription matches."""

    def __init__(self, state, series):
        self._series = series
        self.deleted, self._withdrawn, self.removed, present = (
            {key for name, key in state if name == fact and key.series in series}
            for fact in ("Deleted", "DeletedWhilePending", "Removed", "SourceAccepted")
        )
        self.uploads = present | self.deleted
        self.active = present - self.removed

    def groups(self, per):
        """Those that lack no package and no series."""
        bases = sorted({base_of(key) for key in self.uploads})
        if per == "Snapshot":
            found = [self._newest(self.active)]
        elif per == "Release":
            found = [{key} for key in self.uploads]
        elif per == "Version":
            found = [self._release(package, base) for package in PACKAGES for base in bases]
        else:
            sets = ([self._release(package, base) for package in PACKAGES] for base in bases)
            found = [set().union(*releases) for releases in sets if all(releases)]
        return [frozenset(each) for each in found if each]

    def has_rebuilt(self, members):
        """Whether an upload of a member's own base version has taken its place."""
        return any(
            (lane(key), base_of(key)) == (lane(member), base_of(member)) and rank(key) > rank(member)
            for member in members
            for key in self.active
        )

    def _newest(self, keys):
        ranked = sorted(keys, key=lambda key: (key in self.active, key not in self._withdrawn, rank(key)))
        return set({lane(key): key for key in ranked}.values())

    def _release(self, package, base):
        own = {key for key in self.uploads if key.package == package}
        newest = self._newest(key for key in own if base_of(key) == base)
        before = max((base_of(key) for key in own - self.deleted if base_of(key) < base), default=None)
        expected = {key.series for key in own if base_of(key) == before} if before else set(self._series)
        vacated = {key.series for key in self._newest(own) & self.deleted}
        return newest - self.deleted if expected - vacated <= {key.series for key in newest} else set()
