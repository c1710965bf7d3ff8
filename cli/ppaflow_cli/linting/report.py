"""The subscriptions in some files, and what is wrong with them."""

from dataclasses import dataclass, field

from ppaflow.api.subscription import SubscriptionSpec
from ppaflow.model.series import SeriesTable
from ppaflow_cli import inputs
from ppaflow_cli.linting import manifests, subscriptions
from ppaflow_cli.linting.manifests import Document, Finding


@dataclass
class Report:
    files: int = 0
    subscriptions: int = 0
    findings: list[Finding] = field(default_factory=list)
    specs: list[tuple[Document, SubscriptionSpec]] = field(default_factory=list)
    """The subscriptions whose form is right."""

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self.findings if each.severity == "error"]

    def read(self, file: str) -> None:
        self.files += 1
        name = "<stdin>" if file == "-" else file
        try:
            for document in filter(subscriptions.is_subscription, manifests.documents(name, inputs.read(file))):
                self.subscriptions += 1
                spec, findings = subscriptions.check_form(document)
                self.findings += findings
                self.specs += [(document, spec)] if spec else []
        except manifests.Unreadable as unreadable:
            self.findings.append(Finding(name, unreadable.line, "", f"{unreadable.message}."))

    def check_meaning(self, series: SeriesTable) -> None:
        for document, spec in self.specs:
            self.findings += subscriptions.check_meaning(document, spec, series)
        self.findings.sort()
