"""Results measured against labelled frames and masks."""
