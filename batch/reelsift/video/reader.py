"""A shard's frames in the order shown, each with its time and how it joins the one before."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from reelsift.errors import UsageError
from reelsift.video import decord_decoder, nvdec_decoder, pyav_decoder
from reelsift.video.index import Index
from reelsift.video.scaler import Scaler
from reelsift.video.shards import Shard
from reelsift.video.source import Tick, no_tick
from reelsift_kernels.arrays import Array

DECODERS = {
    "pyav": pyav_decoder.decode,
    "decord": decord_decoder.decode,
    "nvdec": nvdec_decoder.decode,
}


class Seam(IntEnum):
    """What lies between a frame and the one before it. The values are stored."""

    NONE = 0
    RESTART = 1  # nothing is missing: the first frame, a new size, or either frame is suspect
    PAUSE = 2
    CLOCK_STEP = 3
    LOSS = 4


@dataclass(frozen=True, slots=True)
class Frame:
    packet: int
    slot: int
    owned: bool
    time_s: float
    follows: bool
    suspect: bool
    seam: Seam
    _picture: av.VideoFrame = field(repr=False)
    _scaler: Scaler = field(repr=False)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as recorded."""
        return self._picture.width, self._picture.height

    @property
    def is_on_card(self) -> bool:
        return self._picture.sw_format is not None

    @property
    def pixels(self) -> int:
        """As recorded."""
        return self._picture.width * self._picture.height

    def grey(self, height: int, width: int) -> Array:
        """(H, W) uint8 at full range, where it was decoded."""
        return self._scaler.grey(self._picture, height, width)

    def colour(self, height: int, width: int) -> Array:
        """(H, W, 3) RGB, likewise."""
        return self._scaler.colour(self._picture, height, width)

    def rgb(self, height: int, width: int) -> NDArray[np.uint8]:
        """(H, W, 3) on the host, for people to look at."""
        return self._scaler.rgb(self._picture, height, width)


def choose_decoder(index: Index, wanted: str) -> str:
    """`wanted`, or "pyav" for a file that it would misread."""
    _check(wanted)
    if wanted == "decord":
        decord_decoder.require()
        return wanted if decord_decoder.can_read(index) else "pyav"
    return "pyav" if wanted == "nvdec" and not nvdec_decoder.can_read(index) else wanted


def read(path: Path, shard: Shard, decoder: str = "pyav", tick: Tick = no_tick) -> Iterator[Frame]:
    """The shard's own frames and their context. Take `decoder` from `choose_decoder`."""
    _check(decoder)
    times_s, stretches = shard.packets["time_s"].tolist(), shard.packets["stretch"].tolist()
    scaler = Scaler(shard.quarter_turns)
    last_s, last_stretch, last_size, last_suspect = 0.0, None, None, False
    for decoded in DECODERS[decoder](path, shard, tick):
        if decoded.slot >= shard.context.stop:
            return
        row = (decoded.packet if shard.times_reordered else decoded.slot) - shard.offset
        time_s, stretch, picture = times_s[row], stretches[row], decoded.picture
        size = (picture.width, picture.height)
        if decoded.after_loss:
            seam = Seam.LOSS
        elif last_stretch is not None and (stretch != last_stretch or time_s < last_s):
            seam = Seam.PAUSE if time_s > last_s else Seam.CLOCK_STEP
        elif size != last_size or decoded.suspect or last_suspect:
            seam = Seam.RESTART
        else:
            seam = Seam.NONE
        last_s, last_stretch, last_suspect = time_s, stretch, decoded.suspect
        if decoded.slot < shard.context.start:
            continue
        last_size = size
        owned = shard.first_packet <= decoded.slot < shard.stop_packet
        follows = seam == Seam.NONE
        where = decoded.packet, decoded.slot
        yield Frame(*where, owned, time_s, follows, decoded.suspect, seam, picture, scaler)
        if decoded.slot == shard.context.stop - 1:
            return


def _check(decoder: str) -> None:
    if decoder not in DECODERS:
        raise UsageError(f"unknown decoder {decoder!r}: choose from {', '.join(DECODERS)}")
