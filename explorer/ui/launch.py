"""What the app was started with. Reading it loads no heavy library."""

import argparse
import sys
from functools import cache

LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")


def options() -> argparse.Namespace:
    return _parsed(tuple(each for each in sys.argv[1:] if each != "--"))


@cache
def _parsed(arguments: tuple[str, ...]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("--store", "--prices", "--definition"):
        parser.add_argument(name)
    for name in ("--demo", "--read-only", "--writable"):
        parser.add_argument(name, action="store_true")
    return parser.parse_known_args(arguments)[0]


def is_loopback(address: str) -> bool:
    return address in LOCAL_NAMES or address.startswith("127.")
