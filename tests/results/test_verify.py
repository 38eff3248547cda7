import shutil

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import reelsift
from driving import run
from footage import WEIGHTS
from reelsift.store.files import sha256
from reelsift.store.folder import writing


@pytest.fixture
def results(scan, archive, baseline, out):
    return scan(archive, out, baseline=baseline)


def frames_file(results):
    return next((results.path / "frames").glob("part-*"))


def test_a_run_records_what_made_it(results, archive):
    (run_row,) = results.runs.to_pylist()
    assert (run_row["device"], run_row["exit_status"], run_row["frames"]) == ("CPU", 0, 550)
    assert '"torch"' in run_row["versions"]
    assert "mobilenetv2" in run_row["weights"]
    assert '"decoder": "pyav"' in run_row["settings"]
    hashes = {sha256(path) for path in archive.iterdir()}
    assert set(results.recordings["sha256"].to_pylist()) == hashes
    assert run("verify", results.path).returncode == 0


def test_everything_that_changed_is_named(results, archive):
    content = bytearray((archive / "quiet.mp4").read_bytes())
    content[5000] ^= 1
    (archive / "quiet.mp4").write_bytes(content)
    (archive / "crate.mp4").unlink()
    part = frames_file(results)
    shutil.copy(part, part.with_name("extra.parquet"))
    part.write_bytes(part.read_bytes() + b"\0")
    (results.path / "events/events.parquet").unlink()
    done = run("verify", results.path)
    assert done.returncode == 1
    assert done.stdout.splitlines()[:5] == [
        "result missing: events/events.parquet",
        f"result changed: frames/{part.name}",
        "result added: frames/extra.parquet",
        f"source missing: {archive}/crate.mp4",
        f"source changed: {archive}/quiet.mp4",
    ]


def test_an_edited_catalogue_is_noticed(results):
    catalog = results.path / "catalog.json"
    catalog.write_text(catalog.read_text().replace('"exit_status":0', '"exit_status":3'))
    with pytest.raises(reelsift.ReelsiftError, match=r"catalog.json has changed"):
        results.verify()


def test_a_later_run_does_not_bless_a_changed_part(results, scan, archive, baseline):
    part = frames_file(results)
    pq.write_table(pq.read_table(part)[1:], part)
    with pytest.raises(reelsift.ReelsiftError, match="has changed"):
        scan(archive, results.path, baseline=baseline, camera="renamed")
    scan(archive, results.path, baseline=baseline)
    assert results.verify().problems == (f"result changed: frames/{part.name}",)


def test_it_works_after_results_and_archive_have_moved(results, archive, tmp_path):
    (tmp_path / "case").mkdir()
    moved = reelsift.open(shutil.move(results.path, tmp_path / "case"))
    assert not moved.verify().problems
    together = archive.rename(tmp_path / "case" / archive.name)
    assert (moved.verify().problems, moved.verify().moved) == ((), 3)
    apart = together.rename(tmp_path / "elsewhere")
    (apart / "quiet.mp4").rename(apart / "renamed")
    assert len(moved.verify().problems) == 3
    assert not moved.verify(archive=[apart]).problems


def test_rescoring_confirms_scores_and_catches_a_forgery_with_matching_hashes(results):
    part = frames_file(results)
    table = pq.read_table(part)
    victim = pc.equal(table["recording_id"], table["recording_id"][0])
    forged = pc.if_else(victim, pc.multiply(table["score"], 0.5), table["score"]).cast("float32")
    pq.write_table(table.set_column(table.column_names.index("score"), "score", forged), part)
    with writing(results.path, "results") as folder:
        folder.pages.recall([0])
        folder.catalog.outputs[f"frames/{part.name}"].sha256 = sha256(part)
        folder.commit()
    assert not results.verify().problems
    verdict = results.verify(rescore=5, weights=WEIGHTS)
    assert verdict.rescored == 3
    assert [problem.partition(":")[0] for problem in verdict.problems] == ["anomaly scores differ"]
