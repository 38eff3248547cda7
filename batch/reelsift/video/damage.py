"""Damage that shows without decoding: spoilt packets, holes between them and a missing end."""

from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray

from reelsift.video.bitstream import Entry
from reelsift.video.clock import Clock
from reelsift.video.container import RAW_FORMATS, Video
from reelsift.video.demux import (
    AFTER_FAILURE,
    BLANK_SECTOR,
    CORRUPT,
    OVERWRITTEN,
    SKIPS_REFERENCE,
    SPOILT,
    Demuxed,
)
from reelsift.video.source import Source

# An interval this many times the typical one has room for a lost picture.
_JUMP_RATIO = 1.5
# Bytes between two packets that are unexplained, beyond twice the container's usual framing.
_STRAY_BYTES = 64
# Headers round their duration, so a file may fall this far short of it and be whole.
_DURATION_SLACK_S = 1.0
# What a container may keep after its last packet: an index, and some room for tags.
_TRAILER_BYTES, _TRAILER_BYTES_A_PACKET = 1 << 18, 64
_TS_PACKET_BYTES = (188, 192, 204)
_TS_SYNC, _TS_UNIT_START, _TS_COUNTER = 0x47, 0x40, 0x0F
_SAMPLE_BYTES = 1 << 20
_HEADER_BYTES = 4096
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Damage:
    spoilt: Mask  # (N,) the packet's own bytes may be wrong
    after_hole: Mask  # (N,) packets are missing just before this one
    missing_tail_s: float | None  # None if the file ends properly; 0 if it is not known how much


def find_damage(source: Source, video: Video, demuxed: Demuxed, clock: Clock) -> Damage:
    corrupt, is_key = demuxed.flagged(CORRUPT), demuxed.packets["entry"] > 0
    jumps = clock.interval_s > _JUMP_RATIO / clock.rate_hz
    # With B-frames a hole shows in the times a few slots away from where it is in the file.
    reach = 2 * clock.reorder_depth
    jumps = np.convolve(jumps, np.ones(2 * reach + 1))[reach : reach + len(jumps)] > 0
    overwritten = demuxed.flagged(OVERWRITTEN) & ~corrupt
    spoilt = demuxed.flagged(SPOILT) | overwritten | _isolated(demuxed.flagged(BLANK_SECTOR))
    holes = demuxed.flagged(AFTER_FAILURE)
    if video.format == "mpegts":
        # The flag for a break in the packet counter arrives two packets early.
        breaks = _delayed(corrupt, 2)
        stride = _ts_stride(source, demuxed)
        for packet in np.flatnonzero(breaks):
            holes[packet] |= not _is_join(source, demuxed, stride, int(packet), jumps[packet])
        holes |= _out_of_sync(source, demuxed, stride, breaks | jumps)
        spoilt[-1] |= corrupt[-2:].any() or _ends_inside_picture(source, demuxed, stride)
        is_cut = (source.size - int(demuxed.packets["position"].max())) % stride != 0
    else:
        spoilt |= corrupt
        if video.format not in RAW_FORMATS | {"mov", "avi"}:
            holes |= jumps & _after_stray_bytes(demuxed)
        is_cut = bool(corrupt[-1]) or _is_shorter_than_declared(source, video, demuxed)
    # Damage rarely begins exactly at a packet's edge.
    spoilt[:-1] |= (holes | overwritten)[1:]
    # The counter may also be reset on purpose, so ask for a jump in time wherever one would show.
    times_are_counted = video.format == "avi" or not clock.stored
    holes |= demuxed.flagged(SKIPS_REFERENCE) & (jumps | times_are_counted)
    holes[0] = is_key.any() and not is_key[0]

    missing_s = max(_declared_end_s(video) - demuxed.end_s, 0)
    is_cut |= missing_s > _DURATION_SLACK_S + 1 / clock.rate_hz
    is_cut |= demuxed.ended_in_failure or _has_unread_tail(source, video, demuxed)
    return Damage(spoilt, holes, missing_s if is_cut else None)


def _delayed(mask: Mask, count: int) -> Mask:
    return np.append(np.zeros(count, bool), mask)[: len(mask)]


def _isolated(mask: Mask) -> Mask:
    """Those set in runs of one or two. A black picture lasts longer."""
    return mask & (np.convolve(mask, np.ones(5))[2:-2] <= 2) & (len(mask) > 2)


def _after_stray_bytes(demuxed: Demuxed) -> Mask:
    """Packets before which the demuxer passed over more than the container's usual framing."""
    position, size = demuxed.packets["position"], demuxed.packets["size"]
    found = np.zeros(len(position), bool)
    if len(position) < 2 or (position < 0).any():
        return found
    stray = np.diff(position) - size[:-1] - demuxed.packets["foreign_bytes"][1:]
    at_keys = stray[demuxed.packets["entry"][1:] > 0]
    usual = np.quantile(np.abs(stray), 0.9, method="lower")
    if len(at_keys) > 2:
        usual = max(usual, np.quantile(at_keys, 0.5, method="lower"))
    found[1:] = stray > 2 * usual + _STRAY_BYTES
    return found


def _ts_stride(source: Source, demuxed: Demuxed) -> int:
    distances = np.diff(demuxed.packets["position"], append=source.size)
    return max(_TS_PACKET_BYTES, key=lambda stride: np.count_nonzero(distances % stride == 0))


def _ts_bytes(source: Source, start: int, stop: int, stride: int) -> bytes:
    """Bytes from the first sync byte on: Blu-ray's packets begin with a 4-byte time code."""
    start += 4 * (stride == 192)
    return source.read_at(start, min(stop - start, _SAMPLE_BYTES))


def _is_join(source: Source, demuxed: Demuxed, stride: int, packet: int, jumps: bool) -> bool:
    """Whether a second recording begins here: afresh, and on time or with a new counter."""
    row = demuxed.packets[packet]
    can_tell_closed = demuxed.decoder.name in ("h264", "hevc")
    if row["entry"] < (Entry.CLOSED if can_tell_closed else Entry.OPEN):
        return False
    header = _ts_bytes(source, int(row["position"]), int(row["position"]) + stride, stride)
    return not jumps or (len(header) > 3 and header[3] & _TS_COUNTER == 0)


def _out_of_sync(source: Source, demuxed: Demuxed, stride: int, candidates: Mask) -> Mask:
    """Those candidates before which there is something other than transport packets."""
    position = demuxed.packets["position"]
    found = np.zeros(len(position), bool)
    for packet in np.flatnonzero(candidates[1:] & (position[:-1] >= 0)) + 1:
        between = _ts_bytes(source, int(position[packet - 1]), int(position[packet]), stride)
        found[packet] = any(byte != _TS_SYNC for byte in between[::stride])
    return found


def _ends_inside_picture(source: Source, demuxed: Demuxed, stride: int) -> bool:
    remainder = (source.size - int(demuxed.packets["position"].max())) % stride
    last = _ts_bytes(source, source.size - remainder, source.size, stride)
    return len(last) > 1 and last[0] == _TS_SYNC and not last[1] & _TS_UNIT_START


def _declared_end_s(video: Video) -> float:
    """When the header says that the file ends, or 0. Other formats' durations are estimates."""
    stream = video.stream
    if video.format in ("matroska", "flv"):
        return (video.container.duration or 0) / av.time_base
    if video.format == "avi":
        return float(stream.frames * (stream.time_base or 0))
    if video.format == "mov" and _lists_bytes_past(video, video.container.size or 0):
        return float(((stream.start_time or 0) + (stream.duration or 0)) * (stream.time_base or 0))
    return 0


def _lists_bytes_past(video: Video, size: int) -> bool:
    entries = video.stream.index_entries
    return len(entries) > 0 and entries[len(entries) - 1].pos >= size


def _is_shorter_than_declared(source: Source, video: Video, demuxed: Demuxed) -> bool:
    head = source.read_at(0, _HEADER_BYTES)
    if video.format == "mov":
        return _lists_bytes_past(video, source.size) or _has_broken_fragment(source, demuxed)
    if video.format == "avi":
        return int.from_bytes(head[4:8], "little") + 8 > source.size + 1
    if video.format == "asf" and (at := head.find(_ASF_FILE_PROPERTIES)) >= 0:
        return int.from_bytes(head[at + 40 : at + 48], "little") > source.size
    if video.format == "matroska" and (at := head.find(_MATROSKA_SEGMENT) + 4) >= 4:
        length = 9 - head[at].bit_length()
        unknown = (1 << 7 * length) - 1
        declared = int.from_bytes(head[at : at + length]) & unknown
        if declared != unknown:
            return at + length + declared > source.size
        # Never finalised, so nothing but a partial block can follow the last whole one.
        return not video.container.duration and source.size - demuxed.end_byte > _STRAY_BYTES
    return False


def _has_broken_fragment(source: Source, demuxed: Demuxed) -> bool:
    """Whether an MP4 goes on, past its last packet, with a fragment that could not be read."""
    return b"moof" in source.read_at(demuxed.end_byte, _SAMPLE_BYTES).partition(b"moov")[0]


def _has_unread_tail(source: Source, video: Video, demuxed: Demuxed) -> bool:
    """Whether much follows the last packet, other than the filler of a preallocated file."""
    start = demuxed.end_byte + _TRAILER_BYTES + _TRAILER_BYTES_A_PACKET * demuxed.all_packet_count
    if video.format == "mov" or start >= source.size or demuxed.packets["position"].max() < 0:
        return False
    samples = (source.read_at(at, _HEADER_BYTES) for at in (start, (start + source.size) // 2))
    return any(len(set(sample)) > 1 for sample in samples)
