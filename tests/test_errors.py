"""Wrong usage gets one line that names the cause."""

import shutil

import pytest

import reelsift
from driving import run
from reelsift.features.device import visible_cards

CASES = {
    "scan nowhere -o out": "there is no file or folder",
    "scan empty -o out": "there are no files in",
    "scan {clips} -o file/out": "is a file",
    "scan {clips} -o file": "is a file",
    "scan {clips} -o {clips}": "both source and output",
    "scan {clips} -o mine": "holds a 'frames' that is not reelsift's",
    "scan {clips} -o {baseline}": "is a baseline folder",
    "scan {clips}": "--output",
    "scan {clips} -o out --frobnicate": "--frobnicate",
    "scan {clips} -o out --detector anomoly": "did you mean 'anomaly'",
    "scan {clips} -o out --workers 0": "workers cannot be 0",
    "scan {clips} -o out --shard-seconds nan": "shard_seconds cannot be nan",
    "scan {clips} -o out --device tpu": "auto, cpu or cuda",
    "scan {clips} -o out --baseline empty": "is not a baseline",
    "scan {clips} -o out --weights nowhere": "is not a folder",
    "scan {clips} -o out --time-zone Mars": "not a known zone",
    "scan {clips} -o out --from yesterday": "is not a time",
    "scan {clips} -o out --scheduler nonsense://": "cannot use the scheduler",
    "events nowhere": "there is no such folder",
    "events {baseline}": "holds no results",
    "query {results} SELEC": "syntax error",
    "query {results} FROM(frame)": "the query failed",
    "evaluate {results} --labels nowhere.csv": "nowhere.csv",
}


@pytest.mark.parametrize("words", CASES)
def test_wrong_usage_is_one_line_and_status_two(words, eventful, baseline, scanned, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "mine/frames").mkdir(parents=True)
    (tmp_path / "file").touch()
    filled = words.format(clips=eventful, baseline=baseline, results=scanned.path)
    done = run(*filled.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert CASES[words] in line


def test_a_folder_with_no_video_is_not_a_quiet_one(scan, tmp_path, out):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/notes.txt").write_text("hello")
    with pytest.raises(reelsift.UsageError, match="there is no video in"):
        scan(tmp_path / "in", out)


def test_a_misspelt_setting_in_python_is_named(eventful, out):
    with pytest.raises(reelsift.UsageError, match="did you mean 'shard_seconds'"):
        reelsift.scan(eventful, out, shard_second=1)


@pytest.mark.skipif(bool(visible_cards()), reason="there is a GPU")
def test_asking_for_a_gpu_that_is_not_there_says_what_to_check(eventful, out):
    done = run("scan", eventful, "-o", out, "--device", "cuda", "--workers", 1)
    assert done.returncode == 1
    assert "no NVIDIA card is visible: check nvidia-smi" in done.stderr.splitlines()[-1]


def test_a_newer_format_is_refused(scanned, baseline, eventful, tmp_path, out):
    for folder in (scanned.path, baseline):
        newer = shutil.copytree(folder, tmp_path / folder.name)
        (newer / "reelsift.json").write_text('{"format": 999}')
        for attempt in (
            lambda newer=newer: reelsift.open(newer),
            lambda newer=newer: reelsift.scan(eventful, newer),
            lambda newer=newer: reelsift.scan(eventful, out, baseline=newer),
        ):
            with pytest.raises(reelsift.ReelsiftError, match=r"format 999.*upgrade"):
                attempt()
