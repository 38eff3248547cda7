"""The learning curves: every figure as CSV, and the final model's as a picture."""

import csv
from dataclasses import astuple, fields
from pathlib import Path

from reelsift.training.descent import Epoch
from reelsift.training.fitting import Curves

_WIDTH, _HEIGHT, _MARGIN = 300, 200, 44  # of one plot, in pixels
_COLOURS = {"loss": "#0072b2", "validation_loss": "#d55e00", "validation_accuracy": "#009e73"}


def write_table(path: Path, curves: dict[str, Curves]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["fold", "stream", "part", "epoch", *(f.name for f in fields(Epoch))])
        writer.writerows(
            [fold, *key, number, *(f"{value:.4g}" for value in astuple(epoch))]
            for fold, own in curves.items()
            for key, epochs in own.items()
            for number, epoch in enumerate(epochs, 1)
        )


def write_picture(path: Path, curves: Curves) -> None:
    """SVG: a plot for each stream, and in it a line for each part and figure."""
    names = list(dict.fromkeys(name for name, _ in curves))
    last = max(map(len, curves.values()))
    shapes = [
        _text(_MARGIN + 130 * at, 20, figure.replace("_", " "), "start", colour)
        for at, (figure, colour) in enumerate(_COLOURS.items())
    ]
    for at, name in enumerate(names):
        left, bottom = _MARGIN + at * (_WIDTH + _MARGIN), _MARGIN + _HEIGHT + 10
        shapes.append(_text(left + _WIDTH / 2, _MARGIN, name))
        shapes += [_text(left, bottom + 16, "1"), _text(left + _WIDTH, bottom + 16, str(last))]
        shapes.append(_text(left + _WIDTH / 2, bottom + 16, "epoch"))
        for level in (0, 0.25, 0.5, 0.75, 1):
            y = bottom - level * _HEIGHT
            shapes += [_line([(left, y), (left + _WIDTH, y)], "#ddd")]
            shapes += [_text(left - 4, y + 4, str(level), "end")]
        for epochs in (epochs for key, epochs in curves.items() if key[0] == name):
            xs = [left + _WIDTH * number / (last - 1) for number in range(len(epochs))]
            for figure, colour in _COLOURS.items():
                ys = (bottom - min(getattr(epoch, figure), 1) * _HEIGHT for epoch in epochs)
                shapes.append(_line(list(zip(xs, ys, strict=True)), colour))
    width, height = len(names) * (_WIDTH + _MARGIN) + _MARGIN, _HEIGHT + 2 * _MARGIN
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="12"><rect width="{width}" height="{height}" '
        f'fill="white"/>{"".join(shapes)}</svg>\n'
    )


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _line(points: list[tuple[float, float]], colour: str) -> str:
    spelt = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{spelt}" fill="none" stroke="{colour}"/>'
