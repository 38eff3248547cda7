"""On a worker: the few pictures of a new file by which it is given its camera."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from reelsift.archive import views
from reelsift.store.catalog import Recording
from reelsift.video.container import NotVideo, Unreadable
from reelsift.video.index import Index
from reelsift.video.reader import read
from reelsift.video.shards import excerpts
from reelsift.video.source import Tick

_VIEW_PICTURES = 5  # their median removes passers-by


def look(recording: Recording, index: Index, tick: Tick, may_decode: bool) -> None:
    """Fill in what the recording shows."""
    pictures = []
    for excerpt in excerpts(index, _VIEW_PICTURES if may_decode else 0, 0):
        with suppress(Unreadable, NotVideo):
            frames = islice(read(Path(recording.path), excerpt, tick=tick), 1)
            pictures += [frame.grey(*views.SHAPE) for frame in frames]
    recording.view, recording.blank = views.view_of(pictures)
