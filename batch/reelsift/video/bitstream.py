"""What a packet's own bytes say, where neither the demuxer nor the decoder reports it."""

import re
from collections.abc import Iterator
from enum import IntEnum


class Entry(IntEnum):
    """What a decoder gets by starting at a packet."""

    NONE = 0
    GRADUAL = 1  # rolling refresh: exact pictures from the next keyframe on
    OPEN = 2  # exact from this picture on, but not those shown just before it
    CLOSED = 3  # every later packet exactly


_START_CODE = re.compile(b"\x00\x00\x01")
# These escape their payload, so zeros can only be padding, which a start code or the end follows.
_ESCAPED_CODECS = frozenset({"h264", "hevc", "mpeg4", "mpeg2video"})
_BLANK, _SECTOR = bytes(64), bytes(512)
_JPEG_END = b"\xff\xd9"
# Where MP4-style extradata gives the size of the length before each unit.
_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}
_H264_SLICE, _H264_IDR, _H264_SPS = 1, 5, 7
_FIRST_SPS_AT = 8
_H264_I_SLICES = (2, 4)
_H264_HIGH_PROFILES = frozenset({44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244})
_HEVC_IDR = (19, 20)
# Enough for a slice header, or a parameter set with scaling lists.
_SLICE_BYTES, _SPS_BYTES = 12, 512


class Inspector:
    """Follows one stream's packets in stored order."""

    def __init__(self, codec: str, extradata: bytes) -> None:
        self._codec = codec
        at = _LENGTH_SIZE_AT.get(codec, len(extradata))
        self._length_prefixed = at < len(extradata) and extradata[0] == 1 and extradata[at] & 3 == 3
        self._jpeg_ended = False
        self._frame_num_bits = 0
        self._frame_num: int | None = None
        if codec == "h264":
            units = [_FIRST_SPS_AT] if self._length_prefixed else self._units(extradata)
            self._first_slice(extradata, iter(units))

    def entry(self, data: bytes) -> Entry:
        """The kind of a packet that the container calls a keyframe."""
        if self._codec == "hevc":
            is_idr = any(data[at] >> 1 in _HEVC_IDR for at in self._units(data))
            return Entry.CLOSED if is_idr else Entry.OPEN
        if self._codec != "h264":
            return Entry.OPEN
        if (at := self._first_slice(data, self._units(data))) is None:
            return Entry.GRADUAL
        if data[at] & 0x1F == _H264_IDR:
            return Entry.CLOSED
        header = _Bits(data[at + 1 : at + _SLICE_BYTES])
        header.golomb()
        return Entry.OPEN if header.golomb() % 5 in _H264_I_SLICES else Entry.GRADUAL

    def is_spoilt(self, data: bytes) -> bool:
        """Whether the packet is cut off, or partly zeros as unreadable sectors are."""
        if self._codec == "mjpeg":
            # Some cameras never write the end marker, so only its disappearance counts.
            data = data.rstrip(b"\x00")
            had_end, self._jpeg_ended = self._jpeg_ended, _JPEG_END in data[len(data) // 2 :]
            return had_end and not self._jpeg_ended
        if self._codec not in _ESCAPED_CODECS or (at := data.find(_BLANK)) < 0:
            return False
        after = data[at:].lstrip(b"\x00")
        return bool(after) and not after.startswith(b"\x01")

    def is_overwritten(self, data: bytes) -> bool:
        """Whether even the packet's first bytes are wrong, so that the damage began earlier."""
        if self._codec in _ESCAPED_CODECS and data.startswith(bytes(8)):
            return not data.lstrip(b"\x00").startswith(b"\x01")
        return self._length_prefixed and int.from_bytes(data[:4]) > len(data)

    def has_blank_sector(self, data: bytes) -> bool:
        """For Motion JPEG, where this may be damage or just a black picture."""
        return self._codec == "mjpeg" and _SECTOR in data.rstrip(b"\x00")

    def skips_reference(self, data: bytes) -> bool:
        """Whether H.264's frame counter jumps here. FFmpeg conceals that without a word."""
        if self._codec != "h264":
            return False
        at = self._first_slice(data, self._units(data))
        if at is None or not self._frame_num_bits:
            return False
        header = _Bits(data[at + 1 : at + _SLICE_BYTES])
        for _ in ("first macroblock", "slice type", "parameter set"):
            header.golomb()
        previous, self._frame_num = self._frame_num, header.take(self._frame_num_bits)
        if previous is None or data[at] & 0x1F == _H264_IDR:
            return False
        return (self._frame_num - previous) % (1 << self._frame_num_bits) > 1

    def _units(self, data: bytes) -> Iterator[int]:
        """The offset of each NAL unit."""
        if not self._length_prefixed:
            yield from (m.end() for m in _START_CODE.finditer(data, 0, len(data) - 1))
            return
        at = 4
        while at < len(data) and (length := int.from_bytes(data[at - 4 : at])):
            yield at
            at += length + 4

    def _first_slice(self, data: bytes, units: Iterator[int]) -> int | None:
        for at in units:
            kind = data[at] & 0x1F if at < len(data) else 0
            if kind in (_H264_SLICE, _H264_IDR):
                return at
            if kind == _H264_SPS:
                self._frame_num_bits = _frame_num_bits(_Bits(data[at + 1 : at + _SPS_BYTES]))
        return None


class _Bits:
    """Reads the fields of an H.264 header. Past the end, every field is 0."""

    def __init__(self, data: bytes) -> None:
        data = data.replace(b"\x00\x00\x03", b"\x00\x00")
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def take(self, count: int) -> int:
        self._left = max(self._left - count, 0)
        field, self._value = divmod(self._value, 1 << self._left)
        return field

    def golomb(self) -> int:
        zeros = self._left - self._value.bit_length()
        return max(self.take(2 * zeros + 1) - 1, 0)


def _frame_num_bits(sps: _Bits) -> int:
    """The width of the frame counter, or 0 if it may jump or the header is too unusual."""
    profile = sps.take(24) >> 16
    sps.golomb()
    if profile in _H264_HIGH_PROFILES:
        if sps.golomb() == 3 and sps.take(1):  # separate colour planes
            return 0
        sps.golomb(), sps.golomb(), sps.take(1)
        if sps.take(1):  # scaling lists
            return 0
    bits = sps.golomb() + 4
    order_type = sps.golomb()
    if order_type == 0:
        sps.golomb()
    sps.golomb()
    gaps_allowed = sps.take(1)
    return 0 if order_type == 1 or gaps_allowed or bits > 16 else bits
