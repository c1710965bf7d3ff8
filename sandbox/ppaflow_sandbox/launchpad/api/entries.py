"""The fields of each type of entry. Both the JSON and the WADL are made from these tables.

A field whose name ends in `_link` or `_url` gives a path here; the renderer puts the host before it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from ..world.archive import Archive, Dependency
from ..world.hooks import Delivery, Webhook
from ..world.packages import BinaryPublication, Build, Publication, Source, Upload
from ..world.series import NOMINATED_ARCHITECTURE, ArchSeries, Series
from ..world.states import CANCELLABLE, RETRIABLE, BuildState, PublishingStatus
from ..world.subscriptions import Subscription
from .paths import ME, Distribution, Person, Processor

Entry = TypeVar("Entry")
Fields = dict[str, Callable[[Entry], object]]


def changes_path(item: Source | Build) -> str:
    architecture = item.architecture if isinstance(item, Build) else "source"
    return item.file_path(f"{item.release.file_stem}_{architecture}.changes")


def _build_file(build: Build, state: BuildState, name: str) -> str | None:
    return build.file_path(name) if build.state is state else None


ARCHIVE: Fields[Archive] = {
    "web_link": lambda a: a.path,
    "name": lambda a: a.name,
    "displayname": lambda a: a.displayname,
    "reference": lambda a: f"~{a.owner}/ubuntu/{a.name}",
    "description": lambda a: None,
    "private": lambda a: a.private,
    "publish": lambda a: a.publish,
    "status": lambda a: a.status.value,
    "signing_key_fingerprint": lambda a: a.key.fingerprint if a.signing_key else None,
    "build_debug_symbols": lambda a: True,
    "publish_debug_symbols": lambda a: False,
    "permit_obsolete_series_uploads": lambda a: a.permit_obsolete_series_uploads,
    "owner_link": lambda a: f"/~{a.owner}",
    "distribution_link": lambda a: "/ubuntu",
    "webhooks_collection_link": lambda a: f"{a.path}/webhooks",
    "processors_collection_link": lambda a: f"{a.path}/processors",
    "dependencies_collection_link": lambda a: f"{a.path}/dependencies",
}

DEPENDENCY: Fields[Dependency] = {
    "archive_link": lambda d: d.archive.path,
    "snap_base_link": lambda d: None,
    "dependency_link": lambda d: d.on.path if d.on else "/ubuntu/+archive/primary",
    "pocket": lambda d: "Release" if d.on else "Backports",
    "component_name": lambda d: "main" if d.on else "multiverse",
    "title": lambda d: d.on.displayname if d.on else "Primary Archive for Ubuntu - BACKPORTS",
    "date_created": lambda d: d.date_created,
}

_PUBLICATION: Fields[Publication] = {
    "source_package_name": lambda p: p.release.name,
    "source_package_version": lambda p: p.release.version,
    "status": lambda p: p.shown_status,
    "pocket": lambda p: "Release",
    "archive_link": lambda p: p.archive.path,
    "copied_from_archive_link": lambda p: p.copied_from and p.copied_from.path,
    "component_name": lambda p: "main",
    "section_name": lambda p: "misc",
    "date_created": lambda p: p.date_created,
    "date_published": lambda p: p.date_published,
    "date_superseded": lambda p: p.date_superseded,
    "date_made_pending": lambda p: p.date_made_pending,
    "date_removed": lambda p: p.date_removed,
    "scheduled_deletion_date": lambda p: p.scheduled_deletion_date,
    "removed_by_link": lambda p: ME.path if p.status is PublishingStatus.DELETED else None,
    "removal_comment": lambda p: p.removal_comment,
}

SOURCE: Fields[Source] = {
    **_PUBLICATION,
    "display_name": lambda s: f"{s.name} {s.version} in {s.series.name}",
    "distro_series_link": lambda s: s.series.path,
    "packageupload_link": lambda s: s.upload and s.upload.path,
    "creator_link": lambda s: s.copied_from and ME.path,
    "sponsor_link": lambda s: None,
    "package_creator_link": lambda s: ME.path,
    "package_maintainer_link": lambda s: ME.path,
    "package_signer_link": lambda s: ME.path,
}

BINARY: Fields[BinaryPublication] = {
    **_PUBLICATION,
    "display_name": lambda b: f"{b.name} {b.version} in {b.series.name} {b.architecture}",
    "binary_package_name": lambda b: b.name,
    "binary_package_version": lambda b: b.version,
    "build_link": lambda b: b.build.path,
    "distro_arch_series_link": lambda b: f"{b.series.path}/{b.architecture}",
    "architecture_specific": lambda b: not b.binary.independent,
    "is_debug": lambda b: b.binary.debug,
    "creator_link": lambda b: None,
    "priority_name": lambda b: "OPTIONAL",
    "phased_update_percentage": lambda b: None,
}

BUILD: Fields[Build] = {
    "web_link": lambda b: b.path,
    "buildstate": lambda b: b.shown_state,
    "source_package_name": lambda b: b.release.name,
    "source_package_version": lambda b: b.release.version,
    "arch_tag": lambda b: b.architecture,
    "distro_series_link": lambda b: b.series.path,
    "distribution_link": lambda b: "/ubuntu",
    "archive_link": lambda b: b.archive.path,
    "pocket": lambda b: "Release",
    "current_source_publication_link": lambda b: source.path if (source := b.latest_source).active else None,
    "title": lambda b: (
        f"{b.architecture} build of {b.release.name} {b.release.version} in ubuntu {b.series.name} RELEASE"
    ),
    "datecreated": lambda b: b.date_created,
    "date_first_dispatched": lambda b: b.date_first_dispatched,
    "date_started": lambda b: b.date_started,
    "datebuilt": lambda b: b.date_built,
    "duration": lambda b: str(b.date_built - b.date_started) if b.date_built and b.date_started else None,
    "build_log_url": lambda b: b.log_path,
    "upload_log_url": lambda b: _build_file(b, BuildState.FAILEDTOUPLOAD, f"upload_{b.id}_log.txt"),
    "changesfile_url": lambda b: changes_path(b) if b.state is BuildState.FULLYBUILT else None,
    "buildinfo_url": lambda b: _build_file(
        b, BuildState.FULLYBUILT, f"{b.release.file_stem}_{b.architecture}.buildinfo"
    ),
    "dependencies": lambda b: b.dependencies,
    "builder_link": lambda b: b.date_started and f"/builders/simulated-{b.architecture}",
    "score": lambda b: 2510 if b.state in CANCELLABLE else None,
    "can_be_retried": lambda b: b.state in RETRIABLE,
    "can_be_cancelled": lambda b: b.state in CANCELLABLE,
    "can_be_rescored": lambda b: b.state is BuildState.NEEDSBUILD,
    "external_dependencies": lambda b: None,
}

UPLOAD: Fields[Upload] = {
    "id": lambda u: u.id,
    "status": lambda u: u.status.value,
    "pocket": lambda u: "Release",
    "archive_link": lambda u: u.archive.path,
    "distroseries_link": lambda u: u.series.path,
    "date_created": lambda u: u.date_created,
    "display_name": lambda u: u.release.name,
    "display_version": lambda u: u.release.version,
    "display_arches": lambda u: u.build.architecture if u.build else "source",
    "copy_source_archive_link": lambda u: None,
    "package_name": lambda u: u.release.name,
    "package_version": lambda u: u.release.version,
    "component_name": lambda u: None if u.build else "main",
    "section_name": lambda u: None if u.build else "misc",
    "contains_source": lambda u: not u.build,
    "contains_build": lambda u: bool(u.build),
    "contains_copy": lambda u: False,
    "changes_file_url": lambda u: changes_path(u.build or u.release.sources[0]),
    "logs_collection_link": lambda u: f"{u.path}/logs",
}

WEBHOOK: Fields[Webhook] = {
    "web_link": lambda w: w.path,
    "delivery_url": lambda w: w.url,
    "event_types": lambda w: w.event_types,
    "active": lambda w: w.active,
    "git_ref_pattern": lambda w: None,
    "target_link": lambda w: w.archive.path,
    "registrant_link": lambda w: ME.path,
    "date_created": lambda w: w.date_created,
    "date_last_modified": lambda w: w.date_last_modified,
    "deliveries_collection_link": lambda w: f"{w.path}/deliveries",
}

DELIVERY: Fields[Delivery] = {
    "web_link": lambda d: d.path,
    "event_type": lambda d: d.event_type,
    "payload": lambda d: d.payload,
    "pending": lambda d: d.pending,
    "successful": lambda d: d.successful,
    "error_message": lambda d: d.error_message,
    "date_created": lambda d: d.date_created,
    "date_first_sent": lambda d: d.date_first_sent,
    "date_sent": lambda d: d.date_sent,
    "date_scheduled": lambda d: d.date_scheduled,
    "webhook_link": lambda d: d.webhook.path,
}

SERIES: Fields[Series] = {
    "web_link": lambda s: s.path,
    "name": lambda s: s.name,
    "version": lambda s: s.version,
    "displayname": lambda s: s.name.title(),
    "status": lambda s: s.status.value,
    "supported": lambda s: s.supported,
    "active": lambda s: s.active,
    "datereleased": lambda s: s.released,
    "distribution_link": lambda s: "/ubuntu",
    "architectures_collection_link": lambda s: f"{s.path}/architectures",
    "nominatedarchindep_link": lambda s: f"{s.path}/{NOMINATED_ARCHITECTURE}",
}

ARCH_SERIES: Fields[ArchSeries] = {
    "architecture_tag": lambda a: a.architecture,
    "distroseries_link": lambda a: a.series.path,
    "enabled": lambda a: True,
    "is_nominated_arch_indep": lambda a: a.architecture == NOMINATED_ARCHITECTURE,
    "processor_link": lambda a: Processor(a.architecture).path,
}

PERSON: Fields[Person] = {
    "web_link": lambda p: p.path,
    "name": lambda p: p.name,
    "display_name": lambda p: p.name,
    "ppas_collection_link": lambda p: f"{p.path}/ppas",
}

SUBSCRIPTION: Fields[Subscription] = {
    "archive_link": lambda s: s.archive_path,
    "subscriber_link": lambda s: Person(s.subscriber).path,
    "status": lambda s: "Active",
}

ENTRY_TYPES: dict[type, tuple[str, Fields[Any]]] = {
    Archive: ("archive", ARCHIVE),
    Dependency: ("archive_dependency", DEPENDENCY),
    Source: ("source_package_publishing_history", SOURCE),
    BinaryPublication: ("binary_package_publishing_history", BINARY),
    Build: ("build", BUILD),
    Upload: ("package_upload", UPLOAD),
    Webhook: ("webhook", WEBHOOK),
    Delivery: ("webhook_delivery", DELIVERY),
    Series: ("distro_series", SERIES),
    ArchSeries: ("distro_arch_series", ARCH_SERIES),
    Distribution: ("distribution", {"name": lambda d: "ubuntu", "series_collection_link": lambda d: "/ubuntu/series"}),
    Person: ("person", PERSON),
    Subscription: ("archive_subscriber", SUBSCRIPTION),
    Processor: ("processor", {"name": lambda p: p.name}),
}
