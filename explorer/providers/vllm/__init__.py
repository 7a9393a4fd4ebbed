"""vLLM's generator of Buildkite pipelines."""

from typing import TYPE_CHECKING

from explorer.providers.provider import Provider

if TYPE_CHECKING:
    from explorer.definitions.dialect import Dialect


def _dialects() -> list["Dialect"]:
    from explorer.providers.vllm.dialect import DIALECT

    return [DIALECT]


PROVIDER = Provider(name="vllm", dialects=_dialects)
