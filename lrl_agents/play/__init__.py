"""The loop, its seats, and `Run`."""
