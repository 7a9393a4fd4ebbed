"""Write the whole store as Parquet files, which `add` reads back."""
