"""The operations that only read."""

from datetime import datetime

from ..access import require
from ..errors import NotFound, Refusal
from ..world.archive import Archive
from ..world.documents import package_file, source_files
from ..world.packages import BinaryPublication, Build, Source, SourceFile, Upload, in_url
from ..world.queries import Order, Search, count_builds, find_builds, find_publications, summarise
from ..world.series import ArchSeries, Series
from ..world.states import BuildState, Files, Pocket, PublishingStatus, UploadStatus
from .call import Call
from .entries import changes_path
from .operations import operation
from .paths import Archives, Distribution, Person, parse_reference


@operation("GET", "getSigningKeyData")
def signing_key_data(call: Call, archive: Archive) -> object:
    require(call.caller.lists(archive), "getSigningKeyData")
    return archive.key.export() if archive.signing_key else None


@operation("GET", "getPublishedSources")
def published_sources(
    call: Call,
    archive: Archive,
    source_name: str | None = None,
    version: str | None = None,
    exact_match: bool = False,
    status: PublishingStatus | None = None,
    distro_series: Series | None = None,
    pocket: Pocket = Pocket.RELEASE,
    component_name: str = "main",
    created_since_date: datetime | None = None,
    order_by_date: bool = False,
    order_by_date_ascending: bool = False,
) -> list[Source]:
    require(call.caller.lists(archive), "getPublishedSources")
    _check_version_has_name(source_name, version)
    order = _date_order(order_by_date, order_by_date_ascending) or Order.NAME
    series = distro_series.name if distro_series else None
    search = Search(source_name, version, exact_match, status, created_since_date, order, series)
    return find_publications(archive, archive.sources, search) if _in_ppa(pocket, component_name) else []


@operation("GET", "getPublishedBinaries")
def published_binaries(
    call: Call,
    archive: Archive,
    binary_name: str | None = None,
    version: str | None = None,
    exact_match: bool = False,
    status: PublishingStatus | None = None,
    distro_arch_series: ArchSeries | None = None,
    pocket: Pocket = Pocket.RELEASE,
    component_name: str = "main",
    created_since_date: datetime | None = None,
    ordered: bool = True,
    order_by_date: bool = False,
    order_by_date_ascending: bool = False,
) -> list[BinaryPublication]:
    require(call.caller.lists(archive), "getPublishedBinaries")
    _check_version_has_name(binary_name, version)
    order = _date_order(order_by_date, order_by_date_ascending) or (Order.NAME if ordered else Order.ID)
    place = (distro_arch_series.series.name, distro_arch_series.architecture) if distro_arch_series else (None, None)
    search = Search(binary_name, version, exact_match, status, created_since_date, order, *place)
    return find_publications(archive, archive.binaries, search) if _in_ppa(pocket, component_name) else []


@operation("GET", "getBuildRecords")
def build_records(
    call: Call,
    archive: Archive,
    build_state: BuildState | None = None,
    source_name: str | None = None,
    pocket: Pocket = Pocket.RELEASE,
) -> list[Build]:
    require(call.caller.views(archive), "getBuildRecords")
    return find_builds(archive, build_state, source_name) if _in_ppa(pocket) else []


@operation("GET", "getBuildCounters")
def build_counters(call: Call, archive: Archive, include_needsbuild: bool = True) -> object:
    require(call.caller.views(archive), "getBuildCounters")
    return count_builds(archive, include_needsbuild)


@operation("GET", "getBuildSummariesForSourceIds")
def build_summaries(call: Call, archive: Archive, source_ids: list[int]) -> object:
    require(call.caller.views(archive), "getBuildSummariesForSourceIds")
    summaries = {}
    for source in filter(None, map(archive.sources.by_id.get, source_ids)):
        status, builds = summarise(source)
        summaries[str(source.id)] = {
            "status": status,
            "builds": [call.render(build) for build in builds],
            "date_published": source.date_published,
            "source_package_name": source.name,
        }
    return summaries


@operation("GET", "getBuilds")
def source_builds(call: Call, source: Source) -> list[Build]:
    return source.builds


@operation("GET", "getPublishedBinaries")
def source_binaries(call: Call, source: Source, active_binaries_only: bool = True) -> list[BinaryPublication]:
    rows = [row for row in source.binaries if row.active or not active_binaries_only]
    return sorted(rows, key=lambda row: (row.name, row.architecture, -row.id))


@operation("GET", "sourceFileUrls")
def source_file_urls(call: Call, source: Source, include_meta: bool = False) -> object:
    files = {source.file_path(name): file for name, file in source_files(source.release).items()}
    return [] if source.files is Files.ERASED else _file_urls(call, files, include_meta)


@operation("GET", "binaryFileUrls")
def binary_file_urls(call: Call, source: Source) -> object:
    """Unlike the source's getPublishedBinaries, this covers every series of the archive."""
    rows = [row for build in source.release.builds for row in build.rows if row.archive is source.archive]
    return _file_urls(call, _package_files(rows), include_meta=False)


@operation("GET", "binaryFileUrls")
def package_file_urls(call: Call, row: BinaryPublication, include_meta: bool = False) -> object:
    return _file_urls(call, _package_files([row]), include_meta)


@operation("GET", "changesFileUrl")
def changes_file_url(call: Call, source: Source) -> object:
    return call.tx.origin + changes_path(source)


@operation("GET", "getLatestSourcePublication")
def latest_source(call: Call, build: Build) -> Source | None:
    return build.latest_source


@operation("GET", "getPackageUploads")
def package_uploads(
    call: Call,
    series: Series,
    archive: Archive | None = None,
    status: UploadStatus | None = None,
    created_since_date: datetime | None = None,
    pocket: Pocket = Pocket.RELEASE,
    name: str | None = None,
    version: str | None = None,
    exact_match: bool = False,
    custom_type: str | None = None,
) -> list[Upload]:
    """Without `archive` this lists Ubuntu's own uploads, of which the simulator has none."""
    if not archive or custom_type or not _in_ppa(pocket):
        return []

    def matches(wanted: str | None, value: str) -> bool:
        return not wanted or (value == wanted if exact_match else value.startswith(wanted))

    return [
        upload
        for upload in reversed(archive.uploads)
        if upload.series is series
        and status in (None, upload.status)
        and (not created_since_date or upload.date_created > created_since_date)
        and matches(name, upload.release.name)
        and matches(version, upload.release.version)
    ]


@operation("GET", "getSeries")
def series_by_name(call: Call, distribution: Distribution, name_or_version: str) -> Series:
    numbered = (series for series in call.tx.world.series.values() if series.version == name_or_version)
    return next(numbered, None) or call.tx.world.series_named(name_or_version)


@operation("GET", "getByReference")
def archive_by_reference(call: Call, archives: Archives, reference: str) -> Archive | None:
    key = parse_reference(reference)
    archive = call.tx.world.archives.get(key) if key else None
    return archive if archive and call.caller.lists(archive) else None


@operation("GET", "getPPAByName")
def archive_by_name(call: Call, person: Person, name: str, distribution: Distribution | None = None) -> Archive:
    if (person.name, name) not in call.tx.world.archives:
        raise NotFound(f"No such ppa: '{name}'.")
    return call.tx.world.archives[person.name, name]


def _check_version_has_name(name: str | None, version: str | None) -> None:
    if version is not None and name is None:
        raise Refusal("The 'version' parameter can be used only together with the 'name' parameter.")


def _date_order(descending: bool, ascending: bool) -> Order | None:
    return Order.NEWEST_FIRST if descending else Order.OLDEST_FIRST if ascending else None


def _in_ppa(pocket: Pocket, component: str = "main") -> bool:
    return pocket is Pocket.RELEASE and component == "main"


def _package_files(rows: list[BinaryPublication]) -> dict[str, SourceFile]:
    kept = (row for row in rows if row.files is not Files.ERASED)
    return {f"{row.archive.path}/+files/{in_url(row.file_name)}": package_file(row) for row in kept}


def _file_urls(call: Call, files: dict[str, SourceFile], include_meta: bool) -> list[object]:
    if include_meta:
        return [{"url": call.tx.origin + path, "size": f.size, "sha256": f.sha256} for path, f in files.items()]
    return [call.tx.origin + path for path in files]
