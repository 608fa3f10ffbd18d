"""The `ubss` command."""
