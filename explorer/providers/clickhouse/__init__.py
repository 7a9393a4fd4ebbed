"""History that a project keeps in ClickHouse."""

from explorer.providers.provider import Provider, Service
from explorer.providers.sync_run import SyncRun


def _sync(run: SyncRun) -> None:
    from explorer.providers.clickhouse.sync import sync_tables

    sync_tables(SERVICE, run)


SERVICE = Service(
    name="ClickHouse",
    holds="table of jobs",
    target="TABLE or SELECT",
    options=("tests", "pipeline"),
    url_variable="CLICKHOUSE_URL",
    token_variables=("CLICKHOUSE_PASSWORD",),
    in_app=False,  # its target is SQL, which a visitor must not run with the owner's password
    sync=_sync,
)
PROVIDER = Provider(name="clickhouse", service=SERVICE)
