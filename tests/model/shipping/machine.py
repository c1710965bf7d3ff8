"""The state machine of promise 8: two packages in two series, tested, approved and promoted in groups."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from model import jobs
from model.choices import afterwards, latest, one_of, webhooks
from model.common_moves import MINUTE, CommonMoves, move, pick
from model.people import rerun, runs
from model.ppa import PRODUCTION, STABLE, Key
from model.promises import subjects_of
from model.shipping import people
from model.shipping.pipeline import GROUPS, SERIES, Pipeline, version
from model.shipping.reckoning import reckon
from model.shipping.world import ShippingWorld
from model.specs import PACKAGES
from model.wire import Fault

BOTH = tuple(SERIES)
BRAKES = {"suspend": {"suspend": True}, "Shadow": {"mode": "Shadow"}, "remove": {"has_promotion": False}, "delete": {}}
MEANWHILE = {
    "rebuild": lambda state: state.upload(PACKAGES[:1], BOTH[1:], "own", webhooks="lose", then=None),
    "rebuild all": lambda state: state.upload(base="own", then=None),
    "begin a rebuild": lambda state: state.upload(PACKAGES[1:], base="own", until="uploaded", then=None),
    "release": lambda state: state.upload(then=None),
    "release one": lambda state: state.upload(PACKAGES[:1], webhooks="lose", then=None),
    "delete": lambda state: state.delete(),
    "redirect": lambda state: state.redirect(then=None),
    "pass": lambda state: state.end_tests(then=None),
    "work": lambda state: state.work(),
    "wait": lambda state: state.wait(),
    **{f"brake: {name}": lambda state, name=name: state.brake(name, then=None) for name in BRAKES},
}

meanwhile = st.lists(one_of([*MEANWHILE, "work", "work"]), min_size=1, max_size=3)
test_pers = one_of(["Release", "Release", "Architecture", None])
pipelines = st.tuples(
    one_of(GROUPS),
    test_pers,
    one_of(["Published", "Published", "Built"]),
    one_of([BOTH, BOTH, BOTH[1:]]),
    one_of([True, True, True, False]),
).map(lambda fields: Pipeline(*fields))
faults_in_a_promotion = st.builds(
    Fault,
    one_of(["crash", "pause", "timeout"]),
    one_of(["POST launchpad", "PATCH stageruns"]),
    one_of([0, 1, 2]),
    st.booleans(),
)


class Shipping(CommonMoves):
    STEPS = 8

    def __init__(self, namespace):
        super().__init__(ShippingWorld(namespace))
        self._bases = dict.fromkeys(PACKAGES, 0)
        self._numbers = Counter()

    @initialize(pipeline=pipelines, past=st.booleans())
    def subscribe(self, pipeline, past=False):
        if past:
            self.upload(webhooks="lose", then=None)
        self._run(self.world.apply(pipeline))
        self._run(self.world.work())

    @move(
        packages=one_of([PACKAGES, PACKAGES, PACKAGES[:1], PACKAGES[1:]]),
        series=one_of([BOTH, BOTH, BOTH[:1], BOTH[1:]]),
        base=one_of(["next", "latest", "own"]),
        until=one_of(["published", "published", "built", "uploaded", "failed"]),
        webhooks=webhooks,
        then=afterwards,
    )
    def upload(self, packages=PACKAGES, series=BOTH, base="next", until="published", webhooks="deliver", then="work"):
        """`base` is a new base version, the latest of any package, or each package's own. A repeat is .2, .3 and on."""
        highest, events = max(self._bases.values()), []
        for package in packages:
            own = {"next": highest + 1, "latest": highest, "own": self._bases[package]}[base] or 1
            self._bases[package] = own
            for name in series:
                self._numbers[package, own, name] += 1
                key = Key(package, version(own, name, self._numbers[package, own, name]), name)
                events += self._release(key, "built" if until in ("built", "published") else "uploaded", ["amd64"])
                if until == "failed":
                    events += self.ppa.change("build", key, architecture="amd64", status="FAILEDTOBUILD")
        self._follow(events + (self.ppa.change("publish") if until == "published" else []), webhooks, then)

    @move(webhooks=webhooks, then=afterwards)
    def finish_builds(self, webhooks="deliver", then="work"):
        unbuilt = [key for key in self.ppa.active() if ("Built", key) not in self.ppa.states[-1]]
        events = [
            e for key in unbuilt for e in self.ppa.change("build", key, architecture="amd64", status="FULLYBUILT")
        ]
        self._follow(events + self.ppa.change("publish"), webhooks, then)

    @move(failing=one_of([None, None, *PACKAGES, *BOTH]), then=afterwards)
    def end_tests(self, failing=None, then="work"):
        """Those of one package or series may fail."""
        self._run(jobs.end(self.world, "fail", lambda context: any(failing in key for key in subjects_of(context))))
        self._run(jobs.end(self.world, "succeed"))
        self._follow([], "lose", then)

    @move(run=st.none() | latest, approved=one_of([True, True, False]), with_kubectl=st.booleans(), then=afterwards)
    def decide(self, run=None, approved=True, with_kubectl=True, then="work"):
        """None stands for them all."""
        undecided = people.undecided(self.world, early=True)
        for chosen in undecided if run is None else filter(None, [pick(undecided, run)]):
            self._run(people.decide(self.world, chosen, approved, with_kubectl))
        self._follow([], "lose", then)

    @move(run=latest, then=afterwards)
    def rerun(self, run=0, then="work"):
        """What failed, or was rejected."""
        stopped = [each for each in runs(self.world) if each.phase.failed or each.status.reason == "Rejected"]
        if self.world.shipping.edits[-1].spec and (chosen := pick(stopped, run)):
            self._run(rerun(self.world, chosen))
            self._follow([], "lose", then)

    @move(
        change=st.one_of(
            st.fixed_dictionaries({"per": one_of([*GROUPS, "Release"])}),
            st.fixed_dictionaries({"test_per": test_pers}),
            st.fixed_dictionaries({"series": one_of([BOTH, BOTH[1:]])}),
        ),
        then=afterwards,
    )
    def edit(self, change, then="work"):
        self._run(self.world.apply(self.spec._replace(**change)))
        self._follow([], "lose", then)

    @move(then=afterwards)
    def redirect(self, then="work"):
        self.edit({"destination": PRODUCTION if self.spec.destination == STABLE else STABLE}, then)

    @move(brake=one_of(list(BRAKES)), then=afterwards)
    def brake(self, brake, then="work"):
        self._run(
            self.world.delete_subscription()
            if brake == "delete"
            else self.world.apply(self.spec._replace(**BRAKES[brake]))
        )
        self._follow([], "lose", then)

    @move(then=afterwards)
    def lift_brakes(self, then="work"):
        free = self.spec._replace(suspend=False, mode="Live", has_promotion=True)
        if self.world.shipping.edits[-1].spec != free:
            self.edit(free._asdict(), then)

    def _prepare(self, base):
        for index in [index for index, operator in self.world.operators.items() if operator.is_paused]:
            self.work(index)
        self.lift_brakes()
        self.wait(MINUTE)
        self.end_tests()
        self.upload(base=base)

    def _let_pass(self, changes):
        for change in changes:
            MEANWHILE[change](self)

    @rule(base=one_of(["next", "own"]), failing=one_of([None, *PACKAGES, *BOTH]), approved=one_of([True, True, False]))
    def go_through(self, base="next", failing=None, approved=True):
        self._prepare(base)
        self.end_tests(failing)
        self.decide(approved=approved)
        self.wait(MINUTE)

    @rule(base=one_of(["next", "own"]), changes=meanwhile, with_kubectl=st.booleans(), held=st.booleans())
    def change_under_an_approval(self, base, changes, with_kubectl=True, held=True):
        """It is held by a suspension, or no operator has seen it yet."""
        self._prepare(base)
        self.end_tests()
        if held:
            self.brake("suspend")
        self.decide(with_kubectl=with_kubectl, then="work" if held else None)
        self._let_pass(changes)
        self.lift_brakes()
        self.end_tests()

    @rule(fault=faults_in_a_promotion, changes=meanwhile, time=one_of([MINUTE, 11 * MINUTE, 200 * MINUTE]))
    def cut_a_promotion_short(self, fault, changes, time=11 * MINUTE):
        self._prepare("next")
        self.end_tests(then="work" if self.spec.approval else None)
        self.decide(then=fault)
        self._let_pass(changes)
        self.wait(time, then=None)
        self.work(operator=0)
        self.wait()

    def reckon(self):
        return reckon(self.world)

    def starts(self):
        oracle = self.world.shipping
        yield from ("test" for _ in oracle.tests)
        yield from (f"promotion of {len(each.members)}" for each in oracle.shipments.values() if each.sent)
