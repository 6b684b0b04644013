"""The exact rule for the length, the signal and the noise."""
