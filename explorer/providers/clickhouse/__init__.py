"""History that a project keeps in ClickHouse."""
