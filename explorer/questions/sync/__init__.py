"""Fetch what is new or changed on `buildkite`, `github`, `gitlab` or `clickhouse`."""
