"""What can happen to a generated scene as a whole. Pictures are RGB."""

import numpy as np
from scipy.ndimage import gaussian_filter

from reelsift import demo

BAG = (0.5, 0.625, 20 / demo.WIDTH, 16 / demo.HEIGHT)


def covered(picture):
    return picture * 0 + 25


def partly_covered(picture):
    return np.concatenate([picture[:, :230] * 0 + 25, picture[:, 230:]], axis=1)


def blinded(picture):
    return picture // 20 + 240


def defocused(picture):
    return gaussian_filter(picture, (3, 3, 0))


def turned(picture):
    return np.roll(picture, (-16, 72), axis=(0, 1))


def dimmed(picture):
    return picture // 4


def infrared(picture):
    """Grey, and with the buildings' contrast reversed."""
    grey = picture[..., 1:2].repeat(3, axis=2)
    grey[:90] = 255 - grey[:90]
    return grey


def bag(start_s, lasts_s=np.inf):
    sprite = np.full((16, 20, 4), (30, 35, 60, 255), np.uint8)
    return demo.Figure(sprite, start_s, BAG[0] * demo.WIDTH, int(BAG[1] * demo.HEIGHT), 0, lasts_s)
