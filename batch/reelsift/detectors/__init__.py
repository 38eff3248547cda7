"""The detectors. To add one, write a module that defines `DETECTOR` and name it here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reelsift.detectors.contract import Detector

MODULES = {
    "anomaly": "reelsift.detectors.anomaly",
    "lshf": "reelsift.detectors.lshf",
    "knn-dewma": "reelsift.detectors.knn_dewma",
    "fleeing": "reelsift.detectors.fleeing",
    "violence": "reelsift.detectors.violence",
}


def get(name: str) -> "Detector":
    detector: Detector = import_module(MODULES[name]).DETECTOR
    return detector
