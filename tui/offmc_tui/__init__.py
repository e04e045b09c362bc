"""The terminal app of offmc."""
