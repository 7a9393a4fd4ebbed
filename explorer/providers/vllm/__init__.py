"""vLLM's generator of Buildkite pipelines."""

from explorer.providers.registry import Provider

PROVIDER = Provider(name="vllm", dialect="explorer.providers.vllm.dialect:DIALECT")
