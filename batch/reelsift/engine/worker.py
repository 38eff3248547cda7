"""What every task needs on a worker: a checked device, a watchdog, and clips of a shard."""

import faulthandler
import gc
import os
import socket
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

from reelsift.detectors import get
from reelsift.detectors.contract import Detector
from reelsift.engine import lease
from reelsift.features import clips, weights
from reelsift.features.device import (
    CPU,
    Device,
    GpuUnusable,
    decoder_load,
    open_cuda,
    visible_cards,
)
from reelsift.features.selftest import check_against_cpu
from reelsift.settings import Settings
from reelsift.store.context import Context
from reelsift.video import nvdec_decoder
from reelsift.video.numbered import check_decoder
from reelsift.video.reader import Frame, read
from reelsift.video.shards import Shard

_REARM_S = 0.5  # arming starts a thread, which is too dear for every packet
_SEATS = 256  # more workers than any card has room for
_DECODERS_BUSY = 0.85
_seat: list[socket.socket] = []  # kept for the life of the process


class Watchdog:
    """Ends the process if it is not ticked in time. Nothing else stops a hung native call."""

    def __init__(self, stall_s: float) -> None:
        self._stall_s = stall_s
        self._armed_at = -_REARM_S

    def tick(self) -> None:
        if (now := time.monotonic()) - self._armed_at >= _REARM_S:
            self._armed_at = now
            limit_s = self._stall_s + _REARM_S
            faulthandler.dump_traceback_later(limit_s, exit=True, file=lease.trace_file())

    def rest(self) -> None:
        """Disarm until the next tick. What was read is dropped if the run has given us up."""
        faulthandler.cancel_dump_traceback_later()
        self._armed_at = -_REARM_S
        lease.confirm()

    def __enter__(self) -> "Watchdog":
        self.tick()
        return self

    def __exit__(self, *_: object) -> None:
        self.rest()


@dataclass(frozen=True)
class Choice:
    device: Device
    notice: str | None = None  # why a GPU that is present is not in use


@cache
def choose_device(wanted: str, weights_folder: Path | None) -> Choice:
    """The worker's device. A GPU is used only once it has matched the CPU on a known input."""
    try:
        if wanted == "cpu" or (wanted == "auto" and not visible_cards()):
            return Choice(CPU)
        device = open_cuda()
    except GpuUnusable as error:
        if wanted == "cuda":
            raise
        return Choice(CPU, f"the GPU is not used: {error}")
    check_against_cpu(device, weights_folder)
    return Choice(device)


def take_card() -> None:
    """Narrow a worker that sees several cards to the one with the fewest workers.

    A seat at a card is an abstract socket's name, which never listens: the kernel gives it to one
    process on the host and frees it when that dies, so the spread stays even across restarts.
    """
    with suppress(GpuUnusable):  # `choose_device` meets the same error, and reports it
        if len(cards := visible_cards()) > 1:
            _seat.append(socket.socket(socket.AF_UNIX))
            for seat, card in product(range(_SEATS), cards):
                with suppress(OSError):
                    _seat[-1].bind(f"\0reelsift-{card.uuid}-{seat}")
                    os.environ["CUDA_VISIBLE_DEVICES"] = card.uuid
                    return


def device_for(settings: Settings) -> Device:
    return _choice(settings).device


def _choice(settings: Settings) -> Choice:
    return choose_device(
        "cuda" if settings.decoder == "nvdec" else settings.device, settings.weights
    )


def locate_weights(settings: Settings) -> None:
    for name in settings.detectors:
        for model in get(name).weights:
            weights.locate(model, settings.weights)


def prepare(settings: Settings) -> tuple[str, str | None]:
    """Fail now, before any footage is read, if this worker cannot do the work."""
    with _importing():
        locate_weights(settings)
        if any(get(name).weights for name in settings.detectors):
            import torch  # noqa: F401  # in all workers at once, not one after another
    choice = _choice(settings)
    return choice.device.name, choice.notice or _check_decoder(settings.decoder)


def _check_decoder(decoder: str) -> str | None:
    """What to tell the user, if the card leaves a codec to the CPU."""
    codecs = nvdec_decoder.CODECS if decoder == "nvdec" else ()
    lacking = [codec for codec in codecs if not check_decoder(decoder, codec)]
    return f"NVDEC cannot decode {' or '.join(lacking)} here, so the CPU does" if lacking else None


def frames_of(path: Path, shard: Shard, decoder: str, watchdog: Watchdog) -> Iterator[Frame]:
    """While the card's decoders have enough to do, a shard is left to this worker's core."""
    if decoder == "nvdec" and decoder_load() > _DECODERS_BUSY:
        decoder = "pyav"
    return read(path, shard, decoder, watchdog.tick)


@contextmanager
def _importing() -> Iterator[None]:
    """A fifth of the time of a large import goes on searching its modules for garbage."""
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if was_enabled:
            gc.enable()


def clips_of(
    frames: Iterable[Frame],
    shape: tuple[int, int],
    detectors: Sequence[Detector],
    settings: Settings,
    watchdog: Watchdog,
    context: Context,
) -> Iterator[clips.Clip]:
    device = device_for(settings)

    def watched() -> Iterator[clips.Clip]:
        with watchdog:
            cutting = clips.cut(frames, shape, *leads(detectors), device, settings.weights, context)
            for clip in cutting:
                watchdog.rest()  # only decoding is timed: a first clip waits for compiling
                yield clip

    return clips.one_ahead(watched()) if device.kind == "cuda" else watched()


def leads(detectors: Sequence[Detector]) -> tuple[float, float]:
    return max(d.lead_in_s for d in detectors), max(d.lead_out_s for d in detectors)
