"""The ways to make each edit in a workflow."""

from explorer.definitions.patching.draft import Patcher, Way
from explorer.definitions.patching.edits import Key
from explorer.providers.github.workflows import behaviour
from explorer.providers.github.workflows.patching import gates, jobs, runners, shards

_WAYS: dict[Key | None, list[Way]] = {
    "shards": [shards.set_shards],
    "workers": [shards.set_workers],
    "queue": [runners.relabel_job, runners.relabel_cells, runners.set_runs_on],
    "timeout": [jobs.set_timeout],
    "max_parallel": [jobs.set_max_parallel],
    "needs": [jobs.set_needs],
    "remove": [jobs.remove],
    "add": [jobs.add],
    "merge": [jobs.merge],
    "build_once": [jobs.build_once],
    "remove_on": [gates.remove_on],
    "cancel_superseded": [gates.cancel_on_any_branch, gates.cancel_on_pull_requests],
    "skip_duplicates": [gates.skip_duplicates],
    "skip_drafts": [gates.skip_drafts],
    "paths": [gates.set_paths],
    "only_on": [gates.only_on],
}

PATCHER = Patcher(
    lambda edit: _WAYS[edit.key],
    lambda step, _: behaviour.of_step(step),
    behaviour.outside_downloads,
)
