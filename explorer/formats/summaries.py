"""GitHub's exports that look like job history, but have no single jobs."""

from explorer.formats import tables
from explorer.formats.files import File

_INSTEAD = (
    "Fetch the jobs with `ci-explorer sync github OWNER/REPO`, or save a run with "
    "`gh api --paginate 'repos/OWNER/REPO/actions/runs/ID/jobs?filter=all'`."
)

# What each is, by two of its columns.
_TABLES = {
    ("sku", "quantity"): "GitHub's billing usage report, which sums minutes by day",
    ("product", "multiplier"): "GitHub's billing usage report, which sums minutes by day",
    ("avg_run_time", "failure_rate"): "GitHub's Actions performance metrics, which are averages",
    ("avg_run_time", "job_runs"): "GitHub's Actions performance metrics, which are averages",
    ("avg_run_time", "workflow_runs"): "GitHub's Actions performance metrics, which are averages",
    ("total_minutes", "job_runs"): "GitHub's Actions usage metrics, which are sums",
    ("total_minutes", "workflow_runs"): "GitHub's Actions usage metrics, which are sums",
}


def cause(file: File) -> str | None:
    """If the file is one of them: what it is, and what to fetch instead."""
    is_of_runs = file.has_keys("workflowName") or file.has_keys("databaseId", "displayTitle")
    if is_of_runs and not file.keys & {"jobs", "job", "step"}:
        what = "a list of whole runs, as `gh run list --json` writes it"
    else:
        has = tables.columns(file, {name for pair in _TABLES for name in pair})
        what = next((text for pair, text in _TABLES.items() if has.issuperset(pair)), "")
    return f"this is {what}. It has no single jobs. {_INSTEAD}" if what else None
