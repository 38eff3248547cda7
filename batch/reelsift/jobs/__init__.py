"""Job files: scans that run unattended, night after night."""
