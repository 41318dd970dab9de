"""Many small normal-form games at once: `lanes` plays them side by side, from the same rules."""
