"""A plan file, and the shard that it gives to any test, known to it or not."""

import json
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

MAX_BYTES = 256 * 2**20


class Plan:
    """A test's shard depends on its id and the plan alone, so that every job agrees on it."""

    def __init__(
        self, tests: list[list[str]], seconds: list[float], dropped: Iterable[str] = ()
    ) -> None:
        self.shards = len(tests)
        self._dropped = set(map(_with_plain_path, dropped))
        self._listed: dict[str, int] = {}
        self._holders: dict[str, set[int]] = {}  # the shards that hold part of a file or function
        for shard, names in enumerate(tests, 1):
            for name in map(_with_plain_path, names):
                file, separator, rest = name.partition("::")
                self._listed.setdefault(name, shard)
                for whole in (file, file + separator + rest.partition("[")[0]):
                    self._holders.setdefault(whole, set()).add(shard)
        self._by_file = bool(self._listed) and not any("::" in name for name in self._listed)
        self._files = {name.partition("::")[0] for name in (*self._listed, *self._dropped)}
        # Of the files that end alike, the one with the shortest prefix wins.
        longest_first = sorted(self._files, key=lambda file: (-len(file), file))
        self._ending_in = {tail: file for file in longest_first for tail in _tails(file)}
        busy = 1.05 * sum(seconds) / self.shards
        self._with_room = {shard for shard, load in enumerate(seconds, 1) if load <= busy}

    @staticmethod
    def read(path: Path) -> "Plan":
        try:
            if path.stat().st_size > MAX_BYTES:
                raise _refusal(path, f"it is over {MAX_BYTES >> 20} MiB")
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise _refusal(path, error.strerror) from None
        except (ValueError, RecursionError) as error:
            raise _refusal(path, f"it is not JSON ({error})") from None
        shards = content.get("shards") if isinstance(content, dict) else None
        if not isinstance(shards, list) or not shards:
            raise _refusal(path, 'it has no list of "shards"')
        for number, shard in enumerate(shards, 1):
            tests = shard.get("tests") if isinstance(shard, dict) else None
            if not _is_names(tests):
                raise _refusal(path, f'shard {number} has no list of names under "tests"')
        if not _is_names(dropped := content.get("dropped", [])):
            raise _refusal(path, '"dropped" is not a list of names')
        return Plan([shard["tests"] for shard in shards], list(map(_seconds, shards)), dropped)

    def spelling(self, file: str) -> str:
        """The plan's name for a file, which differs if the timings came from another root."""
        if file in self._files:
            return file
        if file in self._ending_in:
            return self._ending_in[file]
        return next((tail for tail in _tails(file) if tail in self._files), file)

    def drops(self, node_id: str) -> bool:
        """Only a test that is named exactly: a new one beside it still runs."""
        file, separator, rest = node_id.partition("::")
        return self.spelling(file) + separator + rest in self._dropped

    def shard_of(self, node_id: str) -> tuple[int, bool]:
        """A test's shard, from 1, and whether the plan lists it."""
        file, separator, rest = node_id.partition("::")
        file = self.spelling(file)
        test, function = file + separator + rest, file + separator + rest.partition("[")[0]
        for name in (test, function, file):
            if name in self._listed:
                return self._listed[name], True
        # A new test joins its relatives, whose shards already pay for the fixtures that it needs.
        shards = sorted(self._holders.get(function) or self._holders.get(file) or self._with_room)
        digest = sha256((file if self._by_file else test).encode(errors="replace")).digest()
        return shards[int.from_bytes(digest, "little") % len(shards)], False


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _with_plain_path(name: str) -> str:
    file, separator, rest = name.partition("::")
    return file.replace("\\", "/").removeprefix("./") + separator + rest


def _tails(file: str) -> list[str]:
    """A path without its first folder, without its first two, and so on."""
    parts = file.split("/")
    return ["/".join(parts[start:]) for start in range(max(1, len(parts) - 32), len(parts))]


def _seconds(shard: dict[str, Any]) -> float:
    seconds = shard.get("seconds")
    return seconds if isinstance(seconds, int | float) and 0 < seconds < 1e12 else 0.0


def _refusal(path: Path, cause: str | None) -> Exception:
    import pytest  # `ci-explorer check` uses this module too, where pytest may not be installed

    return pytest.UsageError(
        f"Cannot use the plan {path}: {cause}. `ci-explorer plan STEP --shards N --out FILE` "
        "writes one."
    )
