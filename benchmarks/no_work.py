"""What the workers of cluster.py run, in a module of its own so that it is sent by name."""

from reelsift.engine.measuring import Receipt


def measure_nothing(layout: object, settings: object, item: tuple) -> Receipt:
    return Receipt(item[1].stop_packet - item[1].first_packet)
