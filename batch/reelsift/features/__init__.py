"""From frames to what detectors compare: clips on a device, their motion and their looks."""
