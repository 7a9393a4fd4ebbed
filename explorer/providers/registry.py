"""Every provider. A new one is a folder beside this file, and its name in `FOLDERS`."""

from importlib import import_module
from typing import TYPE_CHECKING

from explorer.providers.provider import Provider, Service

if TYPE_CHECKING:
    from explorer.definitions.dialect import Dialect
    from explorer.formats.files import Format

FOLDERS = ["buildkite", "github", "gitlab", "clickhouse", "vllm"]


def providers() -> list[Provider]:
    """The `PROVIDER` in each folder's __init__.py."""
    return [import_module(f"explorer.providers.{folder}").PROVIDER for folder in FOLDERS]


def services() -> dict[str, Service]:
    """Those that can be synced from, by their names on the command line."""
    return {provider.name: provider.service for provider in providers() if provider.service}


def formats() -> list["Format"]:
    """The first that recognises a file reads it."""
    return [reader for provider in _in_reading_order() for reader in provider.formats()]


def dialects() -> list["Dialect"]:
    """The first that recognises a definition reads it."""
    return [dialect for provider in _in_reading_order() for dialect in provider.dialects()]


def _in_reading_order() -> list[Provider]:
    return sorted(providers(), key=lambda provider: provider.reads_last)
