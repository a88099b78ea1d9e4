"""Speed, memory and statistical checks. Run `make bench`."""
