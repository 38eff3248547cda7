"""Runs a scan: one module for each stage, each with its worker task and its bookkeeping."""
