"""A corpus: graphs as Parquet files, which DuckDB writes and Spark matches on."""
