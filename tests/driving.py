"""Running the command, and comparing what it wrote."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import reelsift

CONTRACT_TABLES = ("files", "recordings", "frames", "maps", "events", "gaps")


def command(*words):
    return [sys.executable, "-m", "reelsift", *map(str, words)]


def run(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, timeout=300, **options)


def by_name(results, table="recordings"):
    return {Path(row["path"]).name: row for row in results[table].to_pylist()}


def ordered(results, name):
    table = results[name]
    keys = ("recording_id", "detector", "frame", "first_frame", "path", "camera", "start_time")
    return table.sort_by([(key, "ascending") for key in keys if key in table.column_names])


def assert_same_tables(one, other, tables=CONTRACT_TABLES):
    """Equal but for rounding, which may also move a map's value by one step."""
    for name in tables:
        a, b = (ordered(reelsift.open(getattr(r, "path", r)), name) for r in (one, other))
        assert len(a) == len(b), name
        for column in a.column_names:
            x, y = a[column].combine_chunks(), b[column].combine_chunks()
            if column == "values":
                np.testing.assert_allclose(*(np.array(c.flatten(), int) for c in (x, y)), atol=1)
            elif str(x.type) in ("float", "double"):
                x, y = (c.to_numpy(zero_copy_only=False) for c in (x, y))
                np.testing.assert_allclose(x, y, rtol=0, atol=1e-4, err_msg=f"{name}.{column}")
            else:
                assert x == y, f"{name}.{column}"
