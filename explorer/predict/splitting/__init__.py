"""Ways to divide a step's tests among shards, and what each division takes."""

from explorer.predict.splitting.result import Floor, Shard, Split
from explorer.predict.splitting.splitters import split
from explorer.predict.splitting.vllm import vllm_shards

__all__ = ["Floor", "Shard", "Split", "split", "vllm_shards"]
