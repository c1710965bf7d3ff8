"""Accepting and rejecting uploads, and the rows that they create."""

from .archive import Archive
from .documents import source_files
from .hooks import BINARY_UPLOAD, SOURCE_UPLOAD
from .packages import Binary, BinaryPublication, Build, Release, Source, Upload
from .series import NOMINATED_ARCHITECTURE, VARIANTS, Series
from .state import Transaction
from .states import BuildState, UploadStatus
from .versions import version_key


def upload_source(tx: Transaction, archive: Archive, series: Series, release: Release) -> None:
    newest = archive.newest_active(release.name, series)
    if not archive.open:
        reject(tx, archive, series, f"{archive.shorthand} is disabled")
    elif archive.closed_to(series):
        reject(tx, archive, series, f"{series.name} is obsolete and will not accept new uploads")
    elif newest and version_key(release.version) < newest.version_key:
        reject(tx, archive, series, f"{release.name} {release.version} is older than {newest.version} in {series.name}")
    elif name := archive.conflicting_file(release):
        reject(tx, archive, series, f"{name} already exists in {archive.shorthand} with different contents")
    elif earlier := archive.find_source(release.name, release.version):
        # Only the very same files get as far as the check that names the package. Another series means other files.
        same = earlier.release.sources[0].series is series and source_files(earlier.release) == source_files(release)
        names = {"package_name": release.name, "package_version": release.version} if same else {}
        reason = f"{release.name} {release.version} was already accepted in {earlier.series.name}"
        reject(tx, archive, series, reason, **names)
    elif not _buildable(release, archive, series):
        # Launchpad's upload processor fails on this, and announces nothing.
        tx.rejections.append(f"{archive.shorthand} builds no architecture of {release.name} {release.version}")
    else:
        upload = _record(tx, archive, series, release, UploadStatus.DONE)
        source = add_source(tx, archive, series, release)
        source.upload = upload
        add_missing_builds(tx, source)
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
    archive.file_checksums |= {name: file.sha256 for name, file in release.uploaded_files.items()}
    archive.changed()
    release.sources.append(source)
    tx.world.source_names.add(release.name)
    return source


def add_missing_builds(tx: Transaction, source: Source) -> None:
    """Build wherever this series has no build yet, and no series of the archive has a successful one."""
    release, archive = source.release, source.archive
    covering = [
        build
        for build in release.builds
        if (build.archive is archive and (build.series is source.series or build.state is BuildState.FULLYBUILT))
        or any(row.archive is archive for row in build.rows)
    ]
    covered = {build.architecture for build in covering}
    missing = [name for name in _buildable(release, archive, source.series) if name not in covered]
    nominated = None if any(build.builds_independent for build in covering) else _builder_of_all(release, missing)
    for architecture in missing:
        makes_all = architecture == nominated
        if makes_all or release.architectures != ("all",):
            build = Build(next(tx.world.build_ids), archive, source.series, release, architecture, makes_all, tx.now)
            archive.builds[build.id] = build
            release.builds.append(build)
    archive.changed()


def _buildable(release: Release, archive: Archive, series: Series) -> list[str]:
    names, wanted = architectures_for(release, series), set(release.architectures)
    if archive.processors is not None:
        names = [name for name in names if name in archive.processors]
        wanted.update(variant for variant, base in VARIANTS.items() if base in release.architectures)
    return [name for name in names if wanted & {name, "any", "all"}]


def _builder_of_all(release: Release, architectures: list[str]) -> str | None:
    able = [name for name in architectures if name not in VARIANTS and release.all_built_on in (None, name)]
    return min(able, key=lambda name: name != NOMINATED_ARCHITECTURE, default=None)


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
    named = release.architectures if not release.sources or release.sources[0].series is series else ()
    return sorted({*series.architectures, *named} - {"any", "all"})


def _record(tx: Transaction, archive: Archive, series: Series, release: Release, status: UploadStatus) -> Upload:
    upload = Upload(next(tx.world.upload_ids), archive, series, release, status, tx.now)
    tx.world.uploads[upload.id] = upload
    archive.uploads.append(upload)
    return upload
