"""What a front end needs to know of the services, to offer a sync. It loads no HTTP client."""

from explorer.providers.provider import Service
from explorer.providers.registry import services

__all__ = ["Service", "services", "taking"]


def taking(option: str) -> list[str]:
    """The names of the services that take an option, such as `logs`."""
    return [name for name, service in services().items() if option in service.options]
