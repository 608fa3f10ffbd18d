"""Config to trials to rows: workers and the parquet store."""
