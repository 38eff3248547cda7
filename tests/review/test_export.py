import json
import os
import shutil
import subprocess
from pathlib import Path

import av
import pytest

from driving import run
from reelsift import ReelsiftError, UsageError
from reelsift.review import sources
from reelsift.review.export import export
from reelsift.review.verdicts import import_verdicts
from reelsift.store.files import sha256
from reviewing import CAMERA, NOTE, read_csv, replace_rows, write_verdicts


def packets(path):
    with av.open(path) as video:
        return [bytes(packet) for packet in video.demux(video=0) if packet.size]


@pytest.fixture
def own_footage(own_case, case, tmp_path):
    """The copied results, told that their sources are copies too."""
    old = case.path.parent / "footage"
    new = shutil.copytree(old, tmp_path / "elsewhere/footage")
    for name in ("files", "recordings"):
        rows = own_case[name].to_pylist()
        moved = [row | {"path": row["path"].replace(str(old), str(new))} for row in rows]
        replace_rows(own_case, name, moved)
    return new


def test_a_clip_is_the_sources_own_packets_and_can_be_traced(case, events, tmp_path):
    event = events["runner"]
    done = run("export", case.path, event["event_id"], "-o", tmp_path, "--pad", 1)
    assert done.returncode == 0, done.stderr
    (row,) = json.loads((tmp_path / "events.json").read_text())
    assert row["source_sha256"] == sha256(Path(event["path"]))
    first, last = row["clip_first_frame"], row["clip_last_frame"]
    assert 0 < first <= event["first_frame"] - 25 < event["last_frame"] + 25 <= last
    assert packets(tmp_path / row["clip"]) == packets(event["path"])[first : last + 1]
    checked = subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=tmp_path, capture_output=True)
    assert checked.stdout.count(b": OK") == len(list(tmp_path.iterdir())) - 1 == 4


def test_confirmed_events_are_listed_with_names_and_notes_as_text(own_case, events, tmp_path):
    row = events["crate"] | {"verdict": "confirmed", "note": NOTE}
    import_verdicts(own_case, write_verdicts(tmp_path / "v.csv", [row]))
    export(own_case, out := tmp_path / "out", verdict="confirmed", clips=False)
    (sheet,), (exact,) = read_csv(out / "events.csv"), json.loads((out / "events.json").read_text())
    assert (exact["event_id"], exact["camera"], exact["note"]) == (row["event_id"], CAMERA, NOTE)
    assert (sheet["camera"], sheet["note"]) == (f"'{CAMERA}", f"'{NOTE}")


def test_a_long_event_is_cut_around_its_peak_and_says_so(case, events, tmp_path):
    (row,) = export(case, tmp_path, events["crate"]["event_id"], longest_s=1, overlay=True).events
    assert row["shortened"]
    assert row["overlay_first_frame"] <= row["peak_frame"] <= row["overlay_last_frame"]
    assert 0.4 < row["overlay_end_s"] - row["overlay_start_s"] <= 1.001


def test_a_source_changed_by_one_bit_is_refused(own_case, own_footage, events, tmp_path):
    path, key = own_footage / Path(events["crate"]["path"]).name, events["crate"]["event_id"]
    status, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ReelsiftError, match="has changed"):
        export(own_case, out := tmp_path / "out", key)
    assert not any(out.iterdir())

    done = run("export", own_case.path, "-o", out)
    assert (done.returncode, key in done.stderr) == (1, True)
    listed = {row["event_id"]: bool(row["clip"]) for row in read_csv(out / "events.csv")}
    assert listed == {event["event_id"]: event["event_id"] != key for event in events.values()}
    assert len(list(out.glob("*.mp4"))) == 2


def test_moved_sources_are_found_beside_the_results_or_by_content(own_case, own_footage, tmp_path):
    moved = own_footage.rename(tmp_path / "footage")
    assert not export(own_case, tmp_path / "a").refused
    for number, path in enumerate(list(moved.iterdir())):
        path.rename(moved / str(number))
    with pytest.raises(ReelsiftError, match=r"missing.*--archive"):
        export(own_case, tmp_path / "b")
    assert not export(own_case, tmp_path / "b", archive=[moved]).refused


def test_a_source_is_hashed_once_for_all_its_events(own_case, events, tmp_path, monkeypatch):
    replace_rows(own_case, "events", [events["runner"] | {"event_id": f"e{n}"} for n in range(4)])
    read, real = [], sources.build_index
    monkeypatch.setattr(sources, "build_index", lambda path: read.append(path) or real(path))
    assert len(export(own_case, tmp_path / "out", events["runner"]["incident_id"]).events) == 4
    assert len(read) == 1


def test_nothing_is_overwritten(case, tmp_path):
    (mine := tmp_path / "events.csv").write_text("mine")
    for output in (tmp_path, mine, mine / "below"):
        with pytest.raises(UsageError, match="new or empty"):
            export(case, output)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"event_ids": ["e404"]}, "no event 'e404'"),
        ({"verdict": "maybe"}, "unknown verdict"),
        ({"verdict": "confirmed"}, "reelsift verdicts"),
        ({"pad_s": -1}, "--pad"),
        ({"longest_s": float("nan")}, "--longest"),
        ({"archive": ["/no/such/folder"]}, "--archive"),
    ],
)
def test_a_wrong_request_names_its_fault(case, tmp_path, options, cause):
    with pytest.raises(UsageError, match=cause):
        export(case, tmp_path, **options)
    assert not any(tmp_path.iterdir())
