"""Correct a camera's name."""

from pathlib import Path

from reelsift.archive.cameras import named
from reelsift.errors import UsageError
from reelsift.settings import Settings
from reelsift.store.folder import writing
from reelsift.store.provenance import end_run, new_run


def rename_camera(root: Path, old: str, new: str) -> None:
    Settings.of({"camera": new})
    with writing(root, "results") as folder:
        catalog = folder.catalog
        if (key := named(catalog, old)) is None:
            known = ", ".join(sorted(camera.name for camera in catalog.cameras.values()))
            raise UsageError(f"there is no camera {old!r}: the results hold {known}")
        if named(catalog, new) not in (None, key):
            raise UsageError(
                f"there is a camera {new!r} already: to merge them, scan with --camera"
            )
        catalog.cameras[key].name = new
        catalog.runs.append(new_run([], root, {"rename": [old, new]}, {}))
        end_run(catalog.runs[-1], 0)
        folder.commit()
