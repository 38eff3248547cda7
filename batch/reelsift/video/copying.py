"""Copy an excerpt's packets into a file of their own, without encoding them again."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from reelsift.video.container import STREAM_FORMATS, Unreadable, open_source
from reelsift.video.excerpts import Excerpt, Footage
from reelsift.video.index import Index
from reelsift.video.reader import read
from reelsift.video.seek import open_at
from reelsift.video.shards import covering
from reelsift.video.source import Source

_KEPT = ("avi", "asf", "flv")  # with their own coarse clocks
_MUXERS = {".ts": "mpegts", ".mkv": "matroska"}  # the others are named as their suffix
_MPEG_CODECS = ("h264", "hevc", "mpeg4", "mpeg2video", "mpeg1video")
_TICK_S = Fraction(1, 90_000)


def suffix_for(index: Index) -> str:
    """The source's own kind of container where it is a common one, so that packets fit as is."""
    if index.container == "mov":
        return ".mp4" if index.codec in (*_MPEG_CODECS, "av1", "vp9") else ".mov"
    if index.container in STREAM_FORMATS | {"dhav", "ifv"} and index.codec in _MPEG_CODECS:
        return ".ts"
    return f".{index.container}" if index.container in _KEPT else ".mkv"


def copy(footage: Footage, wanted: Excerpt, path: Path) -> Excerpt:
    """Write the packets that `wanted` needs. Returns the frames that a player then shows."""
    index = footage.index
    shard = covering(index, range(int(wanted.slots[0]), int(wanted.slots[-1]) + 1))
    slots = range(shard.decode_from, _clean_cut(footage, shard.stop_packet))
    shard = replace(covering(index, slots), decode_from=slots.start)
    # After an open GOP's keyframe or a rolling refresh's, the decoder drops some pictures.
    if (opening := next(read(footage.path, shard), None)) is None:
        raise Unreadable(f"frame {wanted.first_frame} no longer decodes as it did for the scan")
    # Where they were dropped, only a start from further back gives the first one's true slot.
    exact = read(footage.path, covering(index, range(opening.slot, slots.stop)))
    slots = range(next((f for f in exact if f.packet == opening.packet), opening).slot, slots.stop)
    shown = footage.numbered(slots, wanted.first_frame, float(wanted.time_s[0]))

    muxer = _MUXERS.get(path.suffix, path.suffix[1:])
    with (
        open_source(footage.path, Source) as source,
        open_at(footage.path, source, shard) as (video, packets),
        path.open("xb") as file,
        av.open(file, "w", format=muxer) as container,
    ):
        stream = container.add_stream_from_template(video.stream, opaque=True)
        # The source was opened without decoding, so its header may lack the size.
        if not stream.codec_context.width:
            stream.codec_context.width, stream.codec_context.height = opening.size
        tick_s = (muxer in _KEPT and video.stream.time_base) or _TICK_S
        stream.time_base = tick_s
        times_s = index.packets["time_s"][shard.decode_from : slots.stop] - opening.time_s
        stamps = _stamps(times_s / float(tick_s), index.times_reordered)
        for number, packet in packets:
            if number >= slots.stop:
                break
            packet.stream, packet.time_base = stream, tick_s
            packet.pts, packet.dts = stamps[number - shard.decode_from]
            packet.duration = max(round(1 / index.rate_hz / tick_s), 1)
            container.mux(packet)
    return shown


def _clean_cut(footage: Footage, stop: int) -> int:
    """The first place from `stop` on where the packets before are just the pictures before."""
    index = footage.index
    if index.reorder_depth and not index.times_reordered:  # the order is unknown within a GOP
        cuts = np.flatnonzero(index.packets["entry"])
    else:
        places = np.arange(index.packet_count)
        cuts = np.flatnonzero(np.maximum.accumulate(footage.packet_at) == places) + 1
    return int(cuts[cuts >= stop].min(initial=index.packet_count))


def _stamps(ticks: np.ndarray, is_reordered: bool) -> list[tuple[int, int]]:
    """Times to show and to decode each packet. Muxers need the second to rise, and to be less."""
    order = np.argsort(ticks, kind="stable") if is_reordered else np.arange(len(ticks))
    steps = np.arange(len(ticks))
    rising = np.maximum.accumulate(np.rint(ticks[order]).astype(np.int64) - steps) + steps
    shown = rising[np.argsort(order)]
    return list(zip(shown.tolist(), (rising - (rising - shown).max()).tolist(), strict=True))
