"""Events: a pure function of stored frame rows and a threshold."""

from collections.abc import Mapping

import numpy as np

from reelsift.store.catalog import Event
from reelsift.store.schemas import BOX

THRESHOLD = 1.0
_WHOLE = [0, 0, 1, 1]
_BRIDGE_S = 1.0  # a shorter dip below the threshold does not end an event


def find_events(rows: Mapping[str, np.ndarray], threshold: float = THRESHOLD) -> list[Event]:
    """Group one recording's and detector's rows, in order. Low scores may be left out."""
    hot = np.flatnonzero(rows["score"] >= threshold)
    if not len(hot):
        return []
    frame, time_s, score = rows["frame"], rows["time_s"], rows["score"]
    is_dip = (np.diff(frame[hot]) > 1) & (np.diff(time_s[hot]) > _BRIDGE_S)
    ends = np.flatnonzero(is_dip | (np.diff(rows["stretch"][hot]) != 0)) + 1
    events = []
    for run in np.split(hot, ends):
        peak = run[score[run].argmax()]
        # Smoothing can put the peak on a frame whose own map is empty.
        boxed = run[~np.isnan(rows["x"][run])]
        box = [rows[side][boxed[score[boxed].argmax()]] for side in BOX] if len(boxed) else _WHOLE
        x, y, w, h = (round(float(side), 4) for side in box)
        events.append(
            Event(
                first_frame=int(frame[run[0]]),
                last_frame=int(frame[run[-1]]),
                peak_frame=int(frame[peak]),
                start_s=float(time_s[run[0]]),
                end_s=float(time_s[run[-1]]),
                peak_s=float(time_s[peak]),
                peak_score=float(score[peak]),
                reason=str(rows["reason"][peak]),
                x=x,
                y=y,
                w=min(w, 1 - x),
                h=min(h, 1 - y),
            )
        )
    return events
