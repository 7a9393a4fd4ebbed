"""History that a project keeps in ClickHouse."""

from explorer.providers.registry import Provider, Service

SERVICE = Service(
    name="ClickHouse",
    holds="table of jobs",
    target="TABLE or SELECT",
    options=("tests", "pipeline"),
    url_variable="CLICKHOUSE_URL",
    token_variables=("CLICKHOUSE_PASSWORD",),
    in_app=False,  # its target is SQL, which a visitor must not run with the owner's password
    sync="explorer.providers.clickhouse.sync:sync",
)
PROVIDER = Provider(name="clickhouse", service=SERVICE)
