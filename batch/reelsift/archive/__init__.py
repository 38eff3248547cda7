"""From paths to recordings, and from recordings to cameras and wall-clock times."""
