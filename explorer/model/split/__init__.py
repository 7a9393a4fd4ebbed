"""Ways to divide a step's tests among shards, and what each division takes."""

from explorer.model.split.result import Floor, Shard, Split
from explorer.model.split.splitters import SPLITTERS, UNITS, split
from explorer.model.split.vllm import vllm_shards

__all__ = ["SPLITTERS", "UNITS", "Floor", "Shard", "Split", "split", "vllm_shards"]
