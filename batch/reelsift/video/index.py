"""What one read of a file establishes: its hash, and each packet's place, time and state."""

import json
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from reelsift.video.clock import read_clock
from reelsift.video.container import MAX_PIXELS, open_source, open_video, refusal
from reelsift.video.damage import find_damage
from reelsift.video.demux import HIDDEN, demux
from reelsift.video.source import HashedSource, Tick, no_tick

# One row a packet, in stored order. A picture's *slot* is the row that it would have if pictures
# were stored in the order shown; without B-frames that is its packet's row.
PACKET = np.dtype(
    [
        ("position", np.int64),  # in bytes, or -1
        ("size", np.int32),
        ("stamp", np.int64),  # in the container's ticks, for seeking
        ("time_s", np.float64),  # by slot unless `times_reordered`
        ("stretch", np.int32),  # likewise; changes at a pause or a clock step
        ("elapsed_s", np.float64),  # by slot; footage before this picture, never decreasing
        ("entry", np.uint8),  # a bitstream.Entry
        ("hidden", np.bool_),  # not meant to give a picture
        ("spoilt", np.bool_),
        ("after_hole", np.bool_),
    ]
)
# Pixel shapes outside this range are errors in the header.
_PIXEL_ASPECTS = (1 / 4, 4)


@dataclass(frozen=True)
class Index:
    sha256: str
    size_bytes: int
    container: str
    codec: str
    pixel_format: str
    width: int  # as a player shows it
    height: int
    quarter_turns: int  # counter-clockwise, from stored to shown
    rate_hz: float  # typical
    duration_s: float  # recorded, with pauses left out
    span_s: float  # from the first frame to the end of the last
    times_stored: bool
    times_reordered: bool
    reorder_depth: int
    missing_tail_s: float | None  # None if the file ends properly; 0 if it is not known how much
    other_videos: int  # further video streams in the file, which are not read
    created: datetime | None
    packets: NDArray[Any] = field(repr=False, compare=False)  # (N,) of PACKET

    @property
    def packet_count(self) -> int:
        return len(self.packets)

    @property
    def is_whole(self) -> bool:
        """Whether the container shows no damage."""
        flagged = self.packets["spoilt"] | self.packets["after_hole"]
        return self.missing_tail_s is None and not flagged.any()

    def save(self, file: BinaryIO) -> None:
        header = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "packets"}
        text = json.dumps(header, default=datetime.isoformat)
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), packets=self.packets)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            header = json.loads(stored["header"].tobytes())
            header["created"] = header["created"] and datetime.fromisoformat(header["created"])
            return cls(**header, packets=stored["packets"])


def build_index(path: Path, tick: Tick = no_tick) -> Index:
    """Hash and demux a file, decoding only its first pictures. Raises NotVideo or Unreadable."""
    with open_source(path, HashedSource, tick) as source, open_video(path, source) as video:
        demuxed = demux(video)
        if (picture := demuxed.picture) is None:
            cause = f"no picture decodes: damaged, encrypted or over {MAX_PIXELS:,} pixels"
            raise refusal(path, source, cause)
        clock = read_clock(video, demuxed)
        damage = find_damage(source, video, demuxed, clock)

        packets = np.empty(len(demuxed.packets), PACKET)
        for name in ("position", "size", "entry"):
            packets[name] = demuxed.packets[name]
        packets["stamp"], packets["hidden"] = demuxed.packets["pts"], demuxed.flagged(HIDDEN)
        packets["time_s"], packets["stretch"] = clock.time_s, clock.stretch
        packets["elapsed_s"] = clock.elapsed_s
        packets["spoilt"], packets["after_hole"] = damage.spoilt, damage.after_hole

        aspect = float(video.stream.sample_aspect_ratio or demuxed.decoder.sample_aspect_ratio or 1)
        if not _PIXEL_ASPECTS[0] <= aspect <= _PIXEL_ASPECTS[1]:
            aspect = 1
        size = (max(round(picture.width * aspect), 1), picture.height)
        quarter_turns = round(picture.rotation / 90) % 4
        width, height = size[::-1] if quarter_turns % 2 else size
        last_s = float(clock.time_s.max(where=~packets["hidden"], initial=0))
        return Index(
            sha256=source.sha256(),
            size_bytes=source.size,
            container=video.format,
            codec=demuxed.decoder.codec.canonical_name,
            pixel_format=picture.format.name,
            width=width,
            height=height,
            quarter_turns=quarter_turns,
            rate_hz=clock.rate_hz,
            duration_s=float(clock.elapsed_s[-1]) + 1 / clock.rate_hz,
            span_s=last_s + 1 / clock.rate_hz,
            times_stored=clock.stored,
            times_reordered=clock.reorder_depth > 0,
            reorder_depth=max(clock.reorder_depth, demuxed.decoder.reorder_depth),
            missing_tail_s=damage.missing_tail_s,
            other_videos=demuxed.other_videos,
            created=video.created,
            packets=packets,
        )
