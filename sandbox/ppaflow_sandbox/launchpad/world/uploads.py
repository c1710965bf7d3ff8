"""Accepting and rejecting uploads, and the rows that they create."""

from .archive import Archive
from .hooks import BINARY_UPLOAD, SOURCE_UPLOAD
from .packages import Binary, BinaryPublication, Build, Release, Source, Upload
from .series import NOMINATED_ARCHITECTURE, Series
from .state import Transaction
from .states import UploadStatus
from .versions import version_key


def upload_source(tx: Transaction, archive: Archive, series: Series, release: Release) -> None:
    newest = archive.newest_active(release.name, series)
    if not archive.open:
        reject(tx, archive, series, f"{archive.shorthand} is disabled")
    elif archive.closed_to(series):
        reject(tx, archive, series, f"{series.name} is obsolete and will not accept new uploads")
    elif newest and version_key(release.version) < newest.version_key:
        reject(tx, archive, series, f"{release.name} {release.version} is older than {newest.version} in {series.name}")
    elif earlier := archive.find_source(release.name, release.version):
        reason = f"{release.name} {release.version} was already accepted in {earlier.series.name}"
        reject(tx, archive, series, reason, package_name=release.name, package_version=release.version)
    else:
        upload = _record(tx, archive, series, release, UploadStatus.DONE)
        source = add_source(tx, archive, series, release)
        source.upload = upload
        add_builds(tx, source, list(release.architectures), independent=True)
        names = {"package_name": release.name, "package_version": release.version}
        tx.emit(archive, SOURCE_UPLOAD, "accepted", package_upload=upload.path, status="ACCEPTED", **names)


def reject(tx: Transaction, archive: Archive, series: Series, reason: str, **names: str) -> None:
    """A rejection is rolled back: it uses up an id, and its URL is a 404 for ever."""
    path = f"{series.path}/+upload/{next(tx.world.upload_ids)}"
    tx.rejections.append(reason)
    tx.emit(archive, SOURCE_UPLOAD, "rejected", package_upload=path, status="REJECTED", **names)


def upload_binaries(tx: Transaction, build: Build) -> None:
    """The upload gets its publications only when the publisher next runs."""
    upload = _record(tx, build.archive, build.series, build.release, UploadStatus.ACCEPTED)
    upload.build = build
    build.archive.accepted_uploads.append(upload)
    fields = {"package_upload": upload.path, "status": "ACCEPTED", "source_package_name": build.release.name}
    tx.emit(build.archive, BINARY_UPLOAD, None, **fields)


def add_source(tx: Transaction, archive: Archive, series: Series, release: Release) -> Source:
    source = Source(
        id=next(tx.world.source_ids),
        archive=archive,
        series=series,
        release=release,
        name=release.name,
        version=release.version,
        version_key=version_key(release.version),
        date_created=tx.now,
    )
    archive.sources.add(source)
    archive.versions.setdefault((release.name, release.version), []).append(source)
    archive.changed()
    release.sources.append(source)
    tx.world.source_names.add(release.name)
    return source


def add_builds(tx: Transaction, source: Source, architectures: list[str], independent: bool) -> None:
    """With `independent`, one of the new builds also makes the Architecture: all packages."""
    nominated = min(architectures, key=lambda name: name != NOMINATED_ARCHITECTURE, default=None)
    for architecture in architectures:
        makes_all = independent and architecture == nominated
        build_id = next(tx.world.build_ids)
        build = Build(build_id, source.archive, source.series, source.release, architecture, makes_all, tx.now)
        source.archive.builds[build.id] = build
        source.release.builds.append(build)
    source.archive.changed()


def add_binaries(
    tx: Transaction, archive: Archive, series: Series, build: Build, binary: Binary, copied_from: Archive | None = None
) -> None:
    """Add the Pending rows that are missing: one, or one for every architecture if the package suits them all."""
    available = architectures_for(build.release, series)
    taken = {row.slot for row in build.rows if row.binary is binary and row.archive is archive and row.active}
    for architecture in available if binary.independent else {build.architecture}.intersection(available):
        if (series.name, binary.name, architecture) in taken:
            continue
        row = BinaryPublication(
            id=next(tx.world.binary_ids),
            archive=archive,
            series=series,
            release=build.release,
            name=binary.name,
            version=binary.version,
            version_key=version_key(binary.version),
            date_created=tx.now,
            copied_from=copied_from,
            build=build,
            binary=binary,
            architecture=architecture,
        )
        archive.binaries.add(row)
        build.rows.append(row)
    archive.changed()


def architectures_for(release: Release, series: Series) -> list[str]:
    """The series' architectures. An upload may name more, which then exist for it in that series alone."""
    named = release.architectures if release.sources[0].series is series else ()
    return sorted({*series.architectures, *named})


def _record(tx: Transaction, archive: Archive, series: Series, release: Release, status: UploadStatus) -> Upload:
    upload = Upload(next(tx.world.upload_ids), archive, series, release, status, tx.now)
    tx.world.uploads[upload.id] = upload
    archive.uploads.append(upload)
    return upload
