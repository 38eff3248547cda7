import threading
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelsift.features import clips
from reelsift.features.device import CPU


@given(
    st.lists(st.tuples(st.sampled_from([0.0, 0.04, 0.3]), st.integers(0, 30)), max_size=120),
    st.integers(0, 40),
    st.integers(1, 120),
)
def test_each_owned_frame_is_in_one_core_with_its_context_and_no_gap(steps, first, count):
    times_s = np.cumsum([step_s for step_s, _ in steps])
    stretch = np.cumsum([luck == 0 for _, luck in steps])
    frames = [
        SimpleNamespace(
            time_s=times_s[n],
            follows=n > 0 and stretch[n] == stretch[n - 1],
            pixels=1,
            owned=first <= n < first + count,
            grey=lambda *_, n=n: np.full((1, 1), n, np.uint8),
            colour=lambda *_: np.zeros((1, 1, 3), np.uint8),
        )
        for n in range(len(steps))
    ]
    with patch.object(clips, "CORE_FRAMES", 7):
        cut = list(clips.cut(frames, (1, 1), 0.5, 0.2, CPU, None))
    cores = [n for clip in cut for n in clip.grey[clip.core].ravel()]
    assert cores == [n for n, frame in enumerate(frames) if frame.owned]
    for clip in cut:
        held, (start_s, end_s) = clip.grey.ravel(), clip.time_s[clip.core][[0, -1]]
        near = (times_s >= start_s - 0.5) & (times_s <= end_s + 0.2)
        assert set(np.flatnonzero(near & (stretch == stretch[held[0]]))) <= set(held)
        assert len(set(stretch[held])) == 1


def test_the_next_clip_is_decoded_while_one_is_in_use():
    reached = threading.Event()

    def source():
        yield "first"
        reached.set()
        yield "second"
        raise ValueError("from the decoder")

    ahead = clips.one_ahead(source())
    assert next(ahead) == "first"
    assert reached.wait(10)
    assert next(ahead) == "second"
    with pytest.raises(ValueError, match="from the decoder"):
        next(ahead)
