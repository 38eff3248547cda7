"""The results folder: its catalogue, its Parquet tables, and how changes are committed."""
