"""Which device the work runs on, and how pictures get there. Importing this touches no CUDA."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pynvml

from reelsift.errors import ReelsiftError
from reelsift_kernels.arrays import Array, on_host

if TYPE_CHECKING:
    from torch import Tensor

_OLDEST_DRIVER = 580  # the first to run CUDA 13, which PyPI's torch is built for
_OLDEST_CAPABILITY = (7, 5)


class GpuUnusable(ReelsiftError):
    """CUDA was wanted and cannot be used."""


@dataclass(frozen=True)
class Device:
    kind: Literal["cpu", "cuda"]
    name: str
    xp: Any  # numpy or cupy

    def to_torch(self, array: Array) -> "Tensor":
        """The same memory as a tensor."""
        import torch

        return torch.from_dlpack(array)  # type: ignore[attr-defined, unused-ignore]

    def from_torch(self, tensor: "Tensor") -> Array:
        """The same memory as an array."""
        return self.xp.from_dlpack(tensor)

    def stacked(self, pictures: Sequence[Array], shape: tuple[int, ...]) -> Array:
        """One uint8 array on the device, from pictures of this shape that may be on either side."""
        xp = self.xp
        if not pictures:
            return xp.empty((0, *shape), np.uint8)
        if self.kind == "cpu" or not all(map(on_host, pictures)):
            return xp.stack([xp.asarray(picture) for picture in pictures])
        import cupyx

        pinned = np.stack(pictures, out=cupyx.empty_pinned((len(pictures), *shape), np.uint8))
        # Only this thread waits, while the default stream works on the clip before.
        with _copying_stream(xp) as stream:
            copy = xp.empty(pinned.shape, np.uint8)
            copy.set(pinned, stream)
            stream.synchronize()
        return copy


@cache
def _copying_stream(cupy: Any) -> Any:
    return cupy.cuda.Stream(non_blocking=True)


CPU = Device("cpu", "CPU", np)


@dataclass(frozen=True)
class Card:
    uuid: str
    name: str
    free_bytes: int
    capability: tuple[int, int]
    driver: str


def visible_cards() -> list[Card]:
    """This host's NVIDIA cards, less those that CUDA_VISIBLE_DEVICES hides."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
            raise GpuUnusable("the NVIDIA driver was updated while in use: reboot") from None
        return []
    try:
        cards = [
            _card(pynvml.nvmlDeviceGetHandleByIndex(number))
            for number in range(pynvml.nvmlDeviceGetCount())
        ]
        if (wanted := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
            return cards
        chosen = []
        for word in wanted.replace(" ", "").split(","):
            if word.startswith("MIG-"):
                named = [_card(pynvml.nvmlDeviceGetHandleByUUID(word), cards[0].capability)]
            else:
                named = [
                    card
                    for number, card in enumerate(cards)
                    if word == str(number) or (word[:4] == "GPU-" and card.uuid.startswith(word))
                ]
            if not named:
                break  # as CUDA does, at the first entry that names no card
            chosen += named
        return chosen
    except pynvml.NVMLError as error:
        raise GpuUnusable(f"the NVIDIA driver does not answer ({error}): run nvidia-smi") from None
    finally:
        pynvml.nvmlShutdown()


def _card(handle: Any, capability: tuple[int, int] | None = None) -> Card:
    return Card(
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        name=pynvml.nvmlDeviceGetName(handle),
        free_bytes=pynvml.nvmlDeviceGetMemoryInfo(handle).free,
        capability=capability or pynvml.nvmlDeviceGetCudaComputeCapability(handle),
        driver=pynvml.nvmlSystemGetDriverVersion(),
    )


def decoder_load() -> float:
    """The share of the time for which the video decoders of this process's card are busy."""
    with suppress(pynvml.NVMLError):  # a MIG slice does not tell
        pynvml.nvmlInit()
        try:
            handle = pynvml.nvmlDeviceGetHandleByUUID(visible_cards()[0].uuid)
            return pynvml.nvmlDeviceGetDecoderUtilization(handle)[0] / 100
        finally:
            pynvml.nvmlShutdown()
    return 0.0


def check_card(card: Card) -> None:
    """Raise with the cure if the card or its driver is too old."""
    if tuple(card.capability) < _OLDEST_CAPABILITY:
        raise GpuUnusable(
            f"{card.name} is too old for CUDA 13: use a GTX 16, RTX 20, T4 or newer card"
        )
    if int(card.driver.partition(".")[0]) < _OLDEST_DRIVER:
        raise GpuUnusable(
            f"NVIDIA driver {card.driver} is too old: install version {_OLDEST_DRIVER} or newer"
        )


@cache
def open_cuda() -> Device:
    """The first visible card, or GpuUnusable with the cure."""
    if not (cards := visible_cards()):
        raise GpuUnusable(
            "no NVIDIA card is visible: check nvidia-smi and CUDA_VISIBLE_DEVICES, and start a "
            "container with --gpus all"
        )
    check_card(cards[0])
    import torch  # before CuPy, which then finds the CUDA libraries that torch brought

    if torch.version.cuda is None:
        raise GpuUnusable("this torch is built without CUDA: pip install --force-reinstall torch")
    try:
        import cupy
        import numba_cuda  # noqa: F401
    except ImportError as error:
        missing = error.name or "CuPy"
        raise GpuUnusable(f"{missing} does not load: install reelsift's 'gpu' extra") from None
    try:
        name = torch.cuda.get_device_name()
        cupy.arange(2).sum().get()
    except Exception as error:  # each layer of CUDA has exceptions of its own
        cause = str(error).strip().partition("\n")[0]
        raise GpuUnusable(
            f"CUDA does not start ({cause}): free the card, and match CuPy's CUDA version to "
            f"torch's, {torch.version.cuda}"
        ) from None
    torch.backends.cudnn.allow_tf32 = False  # its ten bits would move scores by a thousandth
    return Device("cuda", name, cupy)
