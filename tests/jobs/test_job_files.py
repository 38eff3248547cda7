"""Reading job files, and the examples in jobs/."""

import shutil
import subprocess
from pathlib import Path

import pytest

import reelsift
from footage import write_clip
from reelsift.jobs.reading import read_job

EXAMPLES = Path(__file__).parents[2] / "jobs"
LEAST = 'sources = ["in"]\noutput = "out"\n'
CAMERA = LEAST + '[[cameras]]\nname = "gate"\n'
FAULTS = {
    'output = "out"': "needs sources",
    'sources = []\noutput = "out"': r"sources cannot be \[\]",
    'sources = "in"\noutput = 3': "output cannot be 3",
    'sources = "in"\noutput = "in"': "both source and output",
    'source = "in"': "no key 'source': did you mean 'sources'",
    LEAST + "budget = 5": "did you mean 'budget_minutes'",
    LEAST + 'budget_minutes = "5h"': "budget_minutes cannot be '5h'",
    LEAST + "keep_maps_days = 0": "keep_maps_days cannot be 0",
    LEAST + 'device = "cdua"': "did you mean 'cuda'",
    LEAST + 'detectors = ["anomoly"]': "did you mean 'anomaly'",
    LEAST + 'time_zone = "Mars"': "not a known zone",
    LEAST + "rescan = true": "run --rescan",
    LEAST + "workers = ": "line 3",
    LEAST + 'report = "."': "holds footage",
    LEAST + 'webhook = "file:///secret"': "must be a URL",
    LEAST + 'webhook_env = "https://secret"': "not its value",
    LEAST + 'webhook_env = "REELSIFT_UNSET"': "is not set",
    LEAST + "[cameras.gate]": r"with \[\[cameras\]\]",
    LEAST + "[[cameras]]\npin = true": "entry 1, there is no name",
    CAMERA + 'regions = "0,0 1,1"': "did you mean 'region'",
    CAMERA + 'region = "0,0 640,480"': "not in fractions",
    CAMERA + 'pin = "../yes"': "pin cannot be",
    CAMERA + "workers = 2": "for the whole job: move it above",
}


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_is_named_before_anything_is_written(text, tmp_path):
    (job := tmp_path / "job.toml").write_text(text + "\n")
    with pytest.raises(reelsift.UsageError, match=f"job.toml.*{FAULTS[text]}") as refusal:
        reelsift.run(job)
    assert "secret" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == [job]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_are_relative_to_the_job_however_it_was_saved(encoding, tmp_path):
    (folder := tmp_path / "caf\u00e9 [1]").mkdir()
    text = 'tls_ca = "tls/ca.pem"\nallow_plain_tcp = true\n' + CAMERA + 'files = "in/*/g"\n'
    (folder / "job.toml").write_text(text, encoding, newline="\r\n")
    job = read_job(folder / "job.toml")
    assert (job.sources, job.keys.output) == ([folder / "in"], folder / "out")
    assert (job.settings.tls_ca, job.settings.allow_plain_tcp) == (folder / "tls/ca.pem", True)
    assert job.rules.camera_of(f"{folder}/in/2026/g/a.mp4") == "gate"
    assert job.rules.camera_of(f"{folder}/in/2026/h/a.mp4") is None


def run_example(name, folders, tmp_path, scheduler):
    for scene, folder in enumerate(folders):
        write_clip(tmp_path / folder / "20260701_120000.mp4", scene=scene, seconds=1)
    text = (EXAMPLES / name).read_text()
    quick = "" if "settle_seconds" in text else "settle_seconds = 0\n"
    (tmp_path / name).write_text(f'scheduler = "{scheduler}"\n{quick}{text}')
    results = reelsift.run(tmp_path / name)
    assert (results.summary.exit_status, results.summary.cameras) == (0, len(folders))
    assert results.summary.report == tmp_path / "report/index.html", results.summary.warnings
    assert results.summary.report.is_file()
    return results


def test_the_case_example_runs(tmp_path, scheduler):
    results = run_example("case.toml", ["footage"], tmp_path, scheduler)
    assert results.scans["threshold"].to_pylist() == [0.7]


def test_the_site_example_runs(tmp_path, scheduler):
    results = run_example("site.toml", ["nvr/ch01", "nvr/ch02", "gatehouse"], tmp_path, scheduler)
    hours = {row["camera"]: row["start_time"].hour for row in results.recordings.to_pylist()}
    assert hours == {"ch01": 10, "ch02": 10, "gate": 12}
    regions = sorted((row["camera"], row["kind"]) for row in results.regions.to_pylist())
    assert regions == [("ch01", "exclude"), ("ch02", "exclude"), ("ch02", "include")]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units():
    units = [EXAMPLES / f"reelsift-site.{kind}" for kind in ("service", "timer")]
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert done.returncode == 0
    assert "reelsift-site" not in done.stderr
