"""Independence tests, model ranking, prior sensitivity and simulation-based calibration."""
