"""Trials, protocols, calibration, fusion, bounds and metrics."""
