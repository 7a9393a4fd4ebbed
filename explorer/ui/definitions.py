"""Which pipeline definitions the app answers about. The demo's never meet the user's own."""

from explorer.questions.definitions import defines, nearby
from explorer.ui import launch, stores, visit

DEMOS = {
    "Buildkite": ("demo:before", "demo:after"),
    "GitHub Actions": ("demo:github-before", "demo:github-after"),
}


def own() -> tuple[str, str | None] | None:
    """The user's own: before a change and, if there are two, after it."""
    if given := launch.options().definition:
        return given, None
    return None if stores.is_read_only() or stores.space().is_demo else nearby()


def demo_service() -> str:
    """Whose example fits the page's pipeline."""
    return "GitHub Actions" if visit.view().pipeline == "synthetic-github" else "Buildkite"


def of_history() -> str | None:
    """The definition that the store's builds come from, if one is known."""
    if found := own():
        return found[1] or found[0]
    return DEMOS[demo_service()][0] if stores.space().is_synthetic(visit.view().pipeline) else None


def given_for(pipeline: str) -> str | None:
    """The one that the app was started with, if it is this pipeline's. It decides dependencies."""
    given = launch.options().definition
    return given if given and defines(stores.space(), given, pipeline) else None
