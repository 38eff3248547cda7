"""Files that have left the archive, and content that has been replaced."""

from collections.abc import Collection, Sequence
from pathlib import Path

from reelsift.engine.session import Session

_GONE, _GONE_UNSCANNED = "no longer there", "it left the archive before it was scanned"


def account_for_the_absent(
    session: Session, sources: Sequence[Path], listed: Collection[str]
) -> list[tuple[str, str]]:
    """A file that has left keeps its results. Returns those that have just left with none."""
    session.folder.pages.recall_absent(sources, listed)
    catalog, folders = session.catalog, tuple(f"{source}/" for source in sources)
    present, lost = session.sources(), []
    for path, file in list(catalog.files.items()):
        if path in listed or not path.startswith(folders) or file.state == "gone":
            continue
        recording = catalog.recordings.get(file.recording_id or "")
        is_pending = (
            recording and recording.status == "pending" and file.recording_id not in present
        )
        # A growing file is left out: recorders rename a file as they close it.
        if file.state == "deferred" or (file.state == "video" and is_pending):
            file.state, file.note = "gone", _GONE_UNSCANNED
            lost.append((path, _GONE_UNSCANNED))
        elif recording:
            file.state, file.note = "gone", _GONE
        else:
            del catalog.files[path]

    paths = {file.recording_id: path for path, file in sorted(catalog.files.items(), reverse=True)}
    for key, recording in list(catalog.recordings.items()):
        if key not in paths:
            session.folder.retire(key)
            del catalog.recordings[key]
        elif getattr(catalog.files.get(recording.path), "recording_id", None) != key:
            recording.path = paths[key]
    return lost
