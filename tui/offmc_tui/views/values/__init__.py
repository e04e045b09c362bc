"""The Values view: every estimate, as coloured grids or as a table."""
