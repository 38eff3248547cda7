"""The default detector."""

from dataclasses import replace

from reelsift.detectors.anomaly import descriptors, moving
from reelsift.detectors.contract import Arrays, Detector, Learning, Measured
from reelsift.features import weights
from reelsift.features.clips import Clip


def measure(clip: Clip, learnt: Arrays) -> Measured:
    measured = moving.measure(clip, learnt)
    return replace(measured, described=descriptors.describe(clip, measured.maps))


DETECTOR = Detector(
    name="anomaly",
    reasons=moving.REASONS,
    lead_in_s=moving.LEAD_IN_S,
    lead_out_s=moving.LEAD_OUT_S,
    measure=measure,
    finish=moving.finish,
    learning=Learning(moving.sample, moving.fit, moving.update),
    weights=(weights.MOBILENET,),
)
