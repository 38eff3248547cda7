"""Each detector's figures against frame labels and, if there are any, masks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from reelsift.errors import UsageError
from reelsift.evaluation.labels import Label, read_labels, within
from reelsift.evaluation.pixels import Picture, pictures, pixel_aucs, read_masks
from reelsift.evaluation.roc import auc, equal_error_rate
from reelsift.evaluation.tables import FileIndex, Tables

_ALERT_SCORE = 1.0
_FILES_SHOWN = 5


@dataclass(frozen=True)
class Evaluation:
    """One detector's figures. Rates are fractions, and None where they are undefined."""

    detector: str
    recordings: int
    anomalous_frames: int
    normal_frames: int
    ignored_frames: int
    frame_auc: float | None
    eer: float | None
    detection_rate: float | None
    false_alarm_rate: float | None
    events_found: int
    events_labelled: int
    false_events: int
    false_events_per_hour: float | None
    masked_recordings: int
    pixel_auroc: float | None
    ucsd_auc: float | None
    unscanned_files: tuple[str, ...]

    def lines(self) -> list[tuple[str, str]]:
        """The figures as (label, formatted value), for printing."""
        hourly = self.false_events_per_hour
        lines = [
            ("Detector", self.detector),
            ("Recordings", f"{self.recordings:,}"),
            ("Anomalous frames", f"{self.anomalous_frames:,}"),
            ("Normal frames", f"{self.normal_frames:,}"),
            ("Ignored frames", f"{self.ignored_frames:,}"),
            ("Frame AUC", _percent(self.frame_auc)),
            ("EER", _percent(self.eer)),
            ("Detection rate at 1.0", _percent(self.detection_rate)),
            ("False-alarm rate at 1.0", _percent(self.false_alarm_rate)),
            ("Events found", f"{self.events_found} of {self.events_labelled}"),
            ("False events", str(self.false_events)),
            ("False events an hour", "n/a" if hourly is None else f"{hourly:.1f}"),
        ]
        if self.masked_recordings:
            lines += [
                ("Recordings with masks", f"{self.masked_recordings:,}"),
                ("Pixel AUROC", _percent(self.pixel_auroc)),
                ("AUC, UCSD 40% rule", _percent(self.ucsd_auc)),
            ]
        if self.unscanned_files:
            more = len(self.unscanned_files) - _FILES_SHOWN
            names = ", ".join(self.unscanned_files[:_FILES_SHOWN])
            lines.append(("Labelled but not scanned", names + f" and {more} more" * (more > 0)))
        return lines


@dataclass(frozen=True)
class _Clip:
    """A scanned recording. The arrays hold its scored frames, less the ignored ones."""

    labels: list[Label]
    frame_count: int
    duration_s: float
    ignored_frames: int
    frames: NDArray[np.int64]
    scores: NDArray[np.float64]
    anomalous: NDArray[np.bool_]


def evaluate(
    tables: Tables, labels: Path, masks: Path | None = None, detector: str | None = None
) -> list[Evaluation]:
    """The figures of `detector`, or of every detector in the results, pooled over all frames."""
    rows = read_labels(labels)
    detectors = sorted(pc.unique(tables.table("frames", ["detector"])["detector"]).to_pylist())
    if not detectors:
        raise UsageError("the results hold no scored frames: run 'reelsift scan' first")
    if detector is not None and detector not in detectors:
        raise UsageError(f"no scores from {detector!r}: the results hold {', '.join(detectors)}")

    index = FileIndex(tables)
    by_recording: defaultdict[str | None, list[Label]] = defaultdict(list)
    for label in rows:
        by_recording[index.recording_id(label.file, label.where)].append(label)
    evaluations = [
        _evaluate(tables, name, by_recording, index, masks)
        for name in (detectors if detector is None else [detector])
    ]
    files = {label.file for label in rows}
    if all(files == set(evaluation.unscanned_files) for evaluation in evaluations):
        raise UsageError(
            f"none of the files in {labels}, such as {rows[0].file!r}, was scanned: "
            "name them as the 'files' table does"
        )
    if masks is not None and not any(evaluation.masked_recordings for evaluation in evaluations):
        raise UsageError(f"no array in {masks} is for a scanned file: key each by its file's stem")
    return evaluations


def _evaluate(
    tables: Tables,
    detector: str,
    labels: dict[str | None, list[Label]],
    index: FileIndex,
    masks: Path | None,
) -> Evaluation:
    chosen = pc.field("detector") == detector
    clips = _clips(tables, chosen, labels)
    scores = np.concatenate([clip.scores for clip in clips.values()])
    anomalous = np.concatenate([clip.anomalous for clip in clips.values()])
    found, labelled, false = _event_counts(tables, chosen, clips)
    hours = sum(clip.duration_s for clip in clips.values()) / 3600
    masked = []

    def masked_pictures(path: Path) -> Iterator[Picture]:
        frame_counts = {key: clip.frame_count for key, clip in clips.items()}
        columns = ["frame", "height", "width", "values", "scale"]
        for key, stack in read_masks(path, index, frame_counts):
            masked.append(key)
            maps = tables.table("maps", columns, chosen & (pc.field("recording_id") == key))
            yield from pictures(maps, stack, clips[key].frames)

    pixel_auroc, ucsd_auc = (None, None) if masks is None else pixel_aucs(masked_pictures(masks))
    unscanned = {label.file for key in labels if key not in clips for label in labels[key]}
    return Evaluation(
        detector=detector,
        recordings=len(clips),
        anomalous_frames=int(anomalous.sum()),
        normal_frames=int((~anomalous).sum()),
        ignored_frames=sum(clip.ignored_frames for clip in clips.values()),
        frame_auc=auc(anomalous, scores),
        eer=equal_error_rate(anomalous, scores),
        detection_rate=_share_flagged(scores[anomalous]),
        false_alarm_rate=_share_flagged(scores[~anomalous]),
        events_found=found,
        events_labelled=labelled,
        false_events=false,
        false_events_per_hour=false / hours if hours else None,
        masked_recordings=len(masked),
        pixel_auroc=pixel_auroc,
        ucsd_auc=ucsd_auc,
        unscanned_files=tuple(sorted(unscanned)),
    )


def _clips(
    tables: Tables, chosen: pc.Expression, labels: dict[str | None, list[Label]]
) -> dict[str, _Clip]:
    sizes = tables.table("recordings", ["recording_id", "frame_count", "duration_s"])
    recordings = {row["recording_id"]: row for row in sizes.to_pylist()}
    scored = tables.table("frames", ["recording_id", "frame", "score"], chosen)
    groups = scored.group_by("recording_id", use_threads=False).aggregate(
        [("frame", "list"), ("score", "list")]
    )
    clips = {}
    for row, key in enumerate(groups["recording_id"].to_pylist()):
        frames = np.asarray(groups["frame_list"][row].values, np.int64)
        scores = np.asarray(groups["score_list"][row].values, np.float64)
        frame_count = max(recordings[key]["frame_count"] or 0, int(frames.max()) + 1)
        own = labels.get(key, [])
        for label in own:
            if label.last_frame >= frame_count:
                raise UsageError(
                    f"{label.where}: frame {label.last_frame} is past the end of {label.file}: "
                    f"its frames run from 0 to {frame_count - 1}"
                )
        kept = ~within(frames, (label for label in own if label.ignored))
        clips[key] = _Clip(
            labels=own,
            frame_count=frame_count,
            duration_s=recordings[key]["duration_s"] or 0.0,
            ignored_frames=int((~kept).sum()),
            frames=frames[kept],
            scores=scores[kept],
            anomalous=within(frames[kept], own),
        )
    return clips


def _event_counts(
    tables: Tables, chosen: pc.Expression, clips: dict[str, _Clip]
) -> tuple[int, int, int]:
    """Labelled events found, labelled events, and reported events that touch no label."""
    labelled = {
        (key, label.first_frame, label.last_frame)
        for key, clip in clips.items()
        for label in clip.labels
        if not label.ignored
    }
    found, false = set(), 0
    events = tables.table("events", ["recording_id", "first_frame", "last_frame"], chosen)
    for event in events.to_pylist():
        key = event["recording_id"]
        touched = {
            (key, label.first_frame, label.last_frame)
            for label in clips[key].labels
            if label.first_frame <= event["last_frame"] and event["first_frame"] <= label.last_frame
        }
        found |= touched & labelled
        false += not touched
    return len(found), len(labelled), false


def _share_flagged(scores: NDArray[np.float64]) -> float | None:
    return float(np.mean(scores >= _ALERT_SCORE)) if len(scores) else None


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}"
