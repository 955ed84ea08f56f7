"""Every measurement that the manual quotes. Run `make bench-env` first."""
