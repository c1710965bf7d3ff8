"""Reading a process's Prometheus metrics."""

from prometheus_client.parser import text_string_to_metric_families


def total(exposition: str, name: str, /, **labels: str) -> float:
    """The sum of the samples with this name and at least these labels. A series not yet seen counts as 0."""
    return sum(
        sample.value
        for family in text_string_to_metric_families(exposition)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )
