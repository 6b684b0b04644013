"""Speed, accuracy and calibration, each measured beside a peer in the same run. Run `python -m benchmarks --help`."""
