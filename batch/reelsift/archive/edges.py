"""Which way a picture's edges run: the same by day, at night and in infrared."""

from functools import lru_cache

import numpy as np

_SOFTENING = 0.3  # of the typical edge's energy: fainter edges, which noise turns, count for less
_LEAST_OVERLAP = 0.4  # of two shifted pictures: less agrees by chance


def orientations(pictures: np.ndarray) -> np.ndarray:
    """(..., rows / 2, columns / 2) complex unit vectors, from float32 (..., rows, columns).

    Angles are doubled, so that an edge whose contrast is reversed is the same edge. What a whole
    neighbourhood shares is taken out, because all streets have uprights and level lines.
    """
    across, down = np.zeros_like(pictures), np.zeros_like(pictures)
    across[..., 1:-1] = pictures[..., 2:] - pictures[..., :-2]
    down[..., 1:-1, :] = pictures[..., 2:, :] - pictures[..., :-2, :]
    wide, tall, slant = (halved(x) for x in (across * across, down * down, across * down))
    energy = wide + tall
    typical = np.sqrt(energy).mean(axis=(-2, -1), keepdims=True) ** 2
    field = np.stack([wide - tall, 2 * slant]) / (energy + _SOFTENING * typical + 0.05)
    field -= _near(field.shape[-2]) @ field @ _near(field.shape[-1]).T
    return unit(field[0] + 1j * field[1])


def unit(fields: np.ndarray) -> np.ndarray:
    size = np.sqrt((fields.real**2 + fields.imag**2).sum(axis=(-2, -1), keepdims=True))
    scaled: np.ndarray = fields / np.maximum(size, 1e-6)
    return scaled


def agreement(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n, m) correlations of n fields with m others."""
    size = some.shape[-2] * some.shape[-1]
    products: np.ndarray = some.reshape(-1, size) @ others.reshape(-1, size).conj().T
    return products.real


def shifted_agreement(one: np.ndarray, other: np.ndarray, least: int = 2) -> float:
    """The best correlation of two fields when one is moved by at least so many cells."""
    from scipy import fft

    size = tuple(fft.next_fast_len(side * 8 // 5) for side in one.shape)
    sums = fft.ifft2(fft.fft2(one, size) * fft.fft2(other, size).conj()).real
    down, across = (np.abs(np.fft.fftfreq(side, 1 / side)) for side in size)
    overlap = np.outer((1 - down / one.shape[0]).clip(0), (1 - across / one.shape[1]).clip(0))
    allowed = (overlap >= _LEAST_OVERLAP) & (np.maximum.outer(down, across) >= least)
    return float((sums[allowed] / overlap[allowed]).max(initial=0))


def halved(pictures: np.ndarray) -> np.ndarray:
    """The float32 mean of each two by two pixels."""
    rows = np.add(pictures[..., ::2, :], pictures[..., 1::2, :], dtype=np.float32)
    means: np.ndarray = (rows[..., ::2] + rows[..., 1::2]) * np.float32(0.25)
    return means


@lru_cache(maxsize=64)
def _near(count: int) -> np.ndarray:
    """A matrix that blurs along one axis."""
    weights = np.exp(-0.5 * (np.subtract.outer(np.arange(count), np.arange(count)) / 2.5) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
