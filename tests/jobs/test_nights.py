"""A job, night after night."""

import json
import os
import subprocess
import threading
import time
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reelsift
from driving import by_name, command, run
from reelsift.detectors.baseline import load
from reelsift.engine.turns import Waiting, fairly
from reelsift.store import provenance
from reelsift.store.folder import writing


def states(results):
    return {row["camera"]: row["state"] for row in results.status()["cameras"]}


def baselines(results):
    rows = results.query("SELECT * FROM scans JOIN recordings USING (recording_id) ORDER BY path")
    return rows["baseline_id"].to_pylist()


def test_each_night_scans_what_is_new_and_only_then_learns_from_it(site):
    site.deliver(1, "01_220000", seconds=6)
    first = site.run().frames
    second = site.deliver(1, "02_220000", seconds=2)
    assert reelsift.dry_run(site.job).files == [("ch01", str(second), second.stat().st_size)]
    assert site.run().summary.frames == 50
    site.deliver(1, "03_220000")
    site.deliver(2, "03_220000")
    results = site.run([{"name": "ch01", "pin": True}])
    original, same, revised, other = baselines(results)
    assert original == same != revised != other
    about = load(site.out / f"baselines/{revised}.safetensors").about
    assert about["parent"] == original
    assert about["recordings"] == [by_name(results)[second.name]["sha256"]]
    assert results.within(to_time="2026-03-02").frames == first

    site.deliver(1, "04_220000")
    assert baselines(site.run())[3] == revised
    site.deliver(1, "05_220000")
    results = site.run([{"name": "ch01", "pin": original}])
    assert baselines(results)[4] == original
    assert results.runs["recordings"].to_pylist() == [1, 1, 2, 1, 1]
    assert not results.verify().problems


def test_a_camera_can_have_a_fitted_baseline_of_its_own(site, fit, tmp_path):
    fit(site.deliver(1, "01_220000"), tmp_path / "normal", detectors="lshf", exclude="0,0 1,0.2")
    site.deliver(2, "01_220000")
    results = site.run([{"name": "ch01", "baseline": "normal"}])
    (fitted,) = (path.stem for path in (tmp_path / "normal/baselines").iterdir())
    assert [key == fitted for key in baselines(results)] == [True, False]
    assert results.regions["camera"].to_pylist() == ["ch01"]


def test_a_report_that_fails_loses_nothing(site, tmp_path):
    site.deliver(1, "01_220000")
    (tmp_path / "taken").touch()
    results = site.run(report="taken")
    assert (results.summary.exit_status, len(results.frames)) == (0, 25)
    assert "report was not refreshed" in results.summary.warnings[0]


def test_a_dry_run_writes_nothing(site):
    site.deliver(1, "01_220000")
    done = run("run", site.write(sources=["nvr", "away"]), "--dry-run")
    assert done.returncode == 3
    assert "Would read: 1 file" in done.stdout
    assert "away cannot be read" in done.stdout
    assert not site.out.exists()


def test_a_file_being_written_is_left_and_a_fresh_copy_is_not(site, monkeypatch):
    whole, growing = (site.deliver(1, stamp) for stamp in ("01_220000", "01_230000"))
    content, sleep = growing.read_bytes(), time.sleep
    growing.write_bytes(content[:5000])
    os.utime(whole)

    def meanwhile(seconds):
        growing.write_bytes(content)
        sleep(seconds)

    with monkeypatch.context() as patch:
        patch.setattr("reelsift.jobs.arrivals.sleep", meanwhile)
        summary = site.run(settle_seconds=1).summary
    assert (summary.exit_status, summary.frames, summary.other_files) == (0, 25, {"growing": 1})
    assert site.run().recordings["status"].to_pylist() == ["complete"] * 2


def test_an_unmounted_source_and_a_silent_camera_are_not_a_quiet_night(site, monkeypatch, tmp_path):
    for channel in (1, 2):
        site.deliver(channel, "01_220000")
    site.run()
    site.nvr.rename(tmp_path / "unmounted")
    site.nvr.mkdir()
    done = run("run", site.job)
    assert done.returncode == 3
    assert "nvr holds no files" in done.stdout
    assert "Not scanned: nothing" not in done.stdout
    assert "'incomplete'" in run("events", site.out).stderr
    assert reelsift.open(site.out).files["state"].to_pylist() == ["video"] * 2

    (tmp_path / "unmounted").rename(site.nvr)
    site.deliver(1, "02_220000")
    results = site.run()
    assert (results.summary.exit_status, states(results)) == (
        0,
        {"ch01": "ok", "ch02": "nothing new"},
    )
    tomorrow = provenance.now() + timedelta(days=1)
    monkeypatch.setattr(provenance, "now", lambda: tomorrow)
    site.deliver(1, "03_220000")
    results = site.run()
    assert (results.summary.exit_status, states(results)) == (3, {"ch01": "ok", "ch02": "silent"})
    assert "Camera ch02 has delivered nothing since" in run("status", site.out).stdout
    assert site.run([{"name": "ch02", "silent_hours": 0}]).summary.exit_status == 0


def test_a_budget_serves_each_cameras_newest_first_and_later_runs_carry_on(site):
    for channel in (1, 2):
        site.deliver(channel, "01_220000")
    site.run()
    for stamp in ("02_220000", "03_220000"):
        for channel in (1, 2):
            site.deliver(channel, stamp)
    results = site.run(budget_minutes=1e-9)
    assert (results.summary.exit_status, results.summary.problems) == (3, ())
    assert len(results.summary.backlog) == results.status()["runs"][0]["backlog_files"] == 3
    assert sorted(results.cameras["backlog_files"].to_pylist()) == [1, 2]
    assert set(states(results).values()) == {"behind"}
    assert "pending" in results.coverage["state"].to_pylist()
    assert [site.run(budget_minutes=1e-9).summary.exit_status for _ in range(3)] == [3, 3, 0]
    days = results.query(
        "SELECT day(start_time) AS day FROM scans JOIN recordings USING (recording_id) "
        "JOIN runs USING (run_id) ORDER BY started"
    )
    assert days["day"].to_pylist() == [1, 1, 3, 3, 2, 2]


def test_a_budget_does_not_change_what_a_new_camera_learns(site):
    for stamp in ("01_220000", "02_220000"):
        site.deliver(1, stamp, seconds=0.4)
    expected = baselines(site.run(output="unhurried"))
    assert [site.run(budget_minutes=1e-9).summary.exit_status for _ in range(2)] == [3, 0]
    assert baselines(reelsift.open(site.out)) == expected


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 99), st.integers(1, 9))))
def test_no_camera_gets_a_turn_while_another_has_had_less(rows):
    waiting = {
        str(key): Waiting(datetime.min + timedelta(day), str(key), camera, cost)
        for key, (camera, day, cost) in enumerate(rows)
    }
    order, served = [waiting[key] for key in fairly(waiting.values())], dict.fromkeys("abc", 0)
    assert len(order) == len(rows)
    for at, item in enumerate(order):
        assert served[item.camera] == min(served[later.camera] for later in order[at:])
        assert item.start == max(w.start for w in order[at:] if w.camera == item.camera)
        served[item.camera] += item.cost


@pytest.fixture
def hook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.answer)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.answer = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/s3cret"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("reelsift.jobs.webhook._PAUSES_S", (0, 0, 0))
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_the_summary_is_posted_a_failed_post_loses_nothing_and_the_url_stays_secret(
    site, hook, capfd
):
    site.deliver(1, "01_220000", seconds=2)
    results = site.run(webhook=hook.url)
    stored = json.loads(run("status", site.out, "--format", "json").stdout)
    (post,) = hook.posts
    assert ([post["run"]], post["cameras"]) == (stored["runs"], stored["cameras"])
    assert (post["run"]["outcome"], post["run"]["frames"]) == ("ok", 50)
    assert len(post["events"]) == post["run"]["events"] == len(results.events)
    for hook.answer, posts in ((503, 4), (302, 5)):
        assert site.run(webhook=hook.url).summary.exit_status == 0
        assert len(hook.posts) == posts
    log = capfd.readouterr().err
    assert "the server answered 302" in log
    assert (
        "s3cret"
        not in log + str(results.runs.to_pylist()) + (site.out / "catalog.json").read_text()
    )


def test_a_refused_or_failed_run_is_posted_and_status_tells_running_from_died(site, hook):
    site.deliver(1, "01_220000")
    with pytest.raises(reelsift.UsageError):
        site.run(webhook=hook.url, baseline="nowhere")
    (failed,) = reelsift.open(site.out).status()["runs"]
    assert (failed["outcome"], failed["problems"]) == ("failed", hook.posts[0]["run"]["problems"])
    with writing(site.out, "results") as folder:
        folder.catalog.runs.append(provenance.new_run([], site.out, {}, {}))
        folder.commit()
        with pytest.raises(reelsift.ReelsiftError, match="another reelsift run"):
            site.run(webhook=hook.url)
        assert reelsift.open(site.out).status()["runs"][0]["outcome"] == "running"
    assert "another reelsift run" in hook.posts[1]["run"]["problems"][0]
    assert reelsift.open(site.out).status()["runs"][0]["outcome"] == "died"


def test_warnings_and_errors_carry_their_priority_in_a_journal(site, tmp_path):
    with (tmp_path / "journal").open("w") as journal:
        status = os.fstat(journal.fileno())
        env = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        for job in (site.write(), "nowhere.toml"):
            subprocess.run(command("run", job), env=env, stderr=journal, check=False)
    lines = (tmp_path / "journal").read_text().splitlines()
    assert [line[:3] for line in lines] == ["Job", "<4>", "<3>"]
