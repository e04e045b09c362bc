"""Off-policy evaluation from a table of logged episodes."""
