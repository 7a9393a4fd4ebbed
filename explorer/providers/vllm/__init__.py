"""vLLM's generator of Buildkite pipelines."""
