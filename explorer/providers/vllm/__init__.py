"""vLLM's generator of Buildkite pipelines."""

from explorer.providers.registry import Provider, imported

PROVIDER = Provider(name="vllm", dialects=imported("explorer.providers.vllm.dialect:DIALECT"))
