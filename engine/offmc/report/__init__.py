"""Results as text: JSON, CSV, and numbers for people to read."""
