import numpy as np
import pyarrow as pa
import pytest
from scipy.ndimage import zoom
from sklearn.metrics import roc_auc_score

from reelsift.errors import UsageError
from reelsift.evaluation.metrics import evaluate
from reelsift.evaluation.pixels import pixel_aucs


class Results:
    """Tables in memory. A recording's id is its path, and each frame lasts a minute."""

    def __init__(self, scores, events=(), maps=(), copies=()):
        self.rows = {
            "files": [
                {"path": p, "recording_id": r}
                for p, r in [*zip(scores, scores, strict=True), *copies]
            ],
            "recordings": [
                {"recording_id": key, "frame_count": len(row), "duration_s": 60.0 * len(row)}
                for key, row in scores.items()
            ],
            "frames": [
                {"recording_id": key, "detector": "anomaly", "frame": frame, "score": float(score)}
                for key, row in scores.items()
                for frame, score in enumerate(row)
            ],
            "events": [
                {"recording_id": key, "detector": "anomaly", "first_frame": a, "last_frame": b}
                for key, a, b in events
            ],
            "maps": [
                {"recording_id": key, "detector": "anomaly", "frame": frame, "scale": scale}
                | {"height": len(cells), "width": len(cells[0]), "values": cells.ravel()}
                for key, frame, cells, scale in maps
            ],
        }

    def table(self, name, columns=None, filter=None):
        if not self.rows[name]:
            return pa.table({column: [] for column in columns})
        table = pa.Table.from_pylist(self.rows[name])
        return (table if filter is None else table.filter(filter)).select(columns)


@pytest.fixture
def labels(tmp_path):
    def write(*rows):
        path = tmp_path / "labels.csv"
        path.write_text("\n".join(["file,first_frame,last_frame,label", *rows]))
        return path

    return write


def test_frames_are_pooled_without_normalising_and_ignored_ones_left_out(labels):
    results = Results({"/x/a.mp4": [0.1, 9, 0.5, 1.0], "/x/b.mp4": [2.0]})
    [figures] = evaluate(results, labels("a.mp4,1,3", "a.mp4,1,1,ignore"))
    assert (figures.anomalous_frames, figures.normal_frames, figures.ignored_frames) == (2, 2, 1)
    assert figures.frame_auc == figures.eer == 0.5
    assert figures.detection_rate == figures.false_alarm_rate == 0.5
    assert dict(figures.lines())["Frame AUC"] == "50.00%"


def test_an_event_is_false_only_if_it_touches_no_label(labels):
    events = [("/a.mp4", *frames) for frames in [(0, 2), (4, 4), (10, 11), (13, 19)]]
    rows = labels("a.mp4,2,4", "a.mp4,2,4", "a.mp4,8,10,ignore", "a.mp4,20,29")
    [figures] = evaluate(Results({"/a.mp4": [0] * 30}, events), rows)
    assert (figures.events_found, figures.events_labelled, figures.false_events) == (1, 2, 1)
    assert figures.false_events_per_hour == 2


def test_figures_that_need_normal_frames_are_undefined_without_them(labels):
    [figures] = evaluate(Results({"/a.mp4": [2, 2]}), labels("a.mp4,0,1"))
    assert figures.frame_auc is figures.eer is figures.false_alarm_rate is None
    assert dict(figures.lines())["EER"] == "n/a"


def test_detectors_are_measured_apart(labels):
    results = Results({"/a.mp4": [0, 2]})
    frames = results.rows["frames"]
    frames += [row | {"detector": "lshf", "score": 2 - row["score"]} for row in frames]
    assert [figures.frame_auc for figures in evaluate(results, labels("a.mp4,1,1"))] == [1, 0]
    with pytest.raises(UsageError, match="anomaly, lshf"):
        evaluate(results, labels("a.mp4,1,1"), detector="violence")


@pytest.mark.parametrize("name", ["one/a.mp4", r".\one\a.mp4", "/one/a.mp4", "one/a", "copy.mp4"])
def test_files_match_by_trailing_path_or_through_a_copy(labels, name):
    copies = [("/x/copy.mp4", "/one/a.mp4"), ("/y/copy.mp4", "/one/a.mp4")]
    results = Results({"/one/a.mp4": [2], "/none/a.mp4": [0]}, copies=copies)
    assert evaluate(results, labels(f"{name},0,0"))[0].frame_auc == 1


def test_labelled_files_that_were_not_scanned_are_reported(labels):
    results = Results({"/a.mp4": [0, 2], "/unreadable.mp4": []})
    [figures] = evaluate(results, labels("a.mp4,1,1", "gone.mp4,0,5", "unreadable.mp4,0,5"))
    assert figures.unscanned_files == ("gone.mp4", "unreadable.mp4")
    assert dict(figures.lines())["Labelled but not scanned"] == "gone.mp4, unreadable.mp4"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.mp4,0,0", "line 2.*/x/a.mp4 and /y/a.mp4"),
        ("x/a.mp4,0,2", "line 2: frame 2 is past the end"),
        ("b.mp4,0,0", "none of the files"),
    ],
)
def test_labels_that_do_not_fit_the_results_are_refused(labels, row, message):
    with pytest.raises(UsageError, match=message):
        evaluate(Results({"/x/a.mp4": [0, 0], "/y/a.mp4": [0]}), labels(row))


def test_pixel_auroc_agrees_with_scikit_learn(labels, tmp_path):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, 256, (6, 4, 6), np.uint8)
    cells[2] = 0
    scales = rng.uniform(0.001, 0.05, 6)
    scores = zoom(
        cells * scales[:, None, None], (1, 5, 4.5), order=1, mode="nearest", grid_mode=True
    )
    masks = scores + rng.normal(0, 2, scores.shape) > 4
    np.savez(tmp_path / "masks.npz", a=masks, unscanned=masks)
    maps = [("/a.mp4", frame, cells[frame], scales[frame]) for frame in (0, 1, 3, 4, 5)]
    results = Results({"/a.mp4": [0] * 6, "/b.mp4": [0]}, maps=maps)
    [figures] = evaluate(results, labels("a.mp4,0,4", "a.mp4,5,5,ignore"), tmp_path / "masks.npz")
    exact = roc_auc_score(masks[:5].ravel(), scores[:5].ravel())
    assert figures.pixel_auroc == pytest.approx(exact, abs=1e-4)
    assert figures.masked_recordings == 1


@pytest.mark.parametrize(("flagged", "expected"), [(6, 1), (5, 0)])
def test_the_ucsd_rule_needs_two_fifths_of_the_mask_but_one_pixel_alarms(flagged, expected):
    pixels = np.arange(100).reshape(10, 10)
    anomalous = (np.float32(2) * (pixels < flagged), pixels < 15)
    normal = (np.float32(1) * (pixels == 99), pixels < 0)
    assert pixel_aucs([anomalous, normal])[1] == expected


def test_masks_that_do_not_fit_are_refused(labels, tmp_path):
    results, rows, path = Results({"/a.mp4": [0, 2]}), labels("a.mp4,1,1"), tmp_path / "masks.npz"
    with pytest.raises(UsageError, match="cannot read"):
        evaluate(results, rows, path)
    with pytest.raises(UsageError, match="not an NPZ"):
        evaluate(results, rows, rows)
    for key, message in [("a", "has 2 frames"), ("b", "stem")]:
        np.savez(path, **{key: np.ones((3, 4, 4), bool)})
        with pytest.raises(UsageError, match=message):
            evaluate(results, rows, path)
