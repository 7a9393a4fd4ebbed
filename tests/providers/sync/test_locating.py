import subprocess

import pytest

from explorer import ExplorerError
from explorer.providers.access import Access
from explorer.providers.gitlab import SERVICE as GITLAB
from explorer.questions.sync import locate


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    return lambda url, name="origin": subprocess.run(
        ["git", "remote", "add", name, url], check=True
    )


@pytest.mark.parametrize(
    ("url", "found"),
    [
        ("https://github.com/acme/app/actions/runs/1?pr=2", ("github", "acme/app")),
        ("github.com/acme/app", ("github", "acme/app")),
        ("git@github.com:acme/app.git", ("github", "acme/app")),
        ("git@github.com:acme/app", ("github", "acme/app")),
        ("ssh://git@ssh.github.com:443/acme/app", ("github", "acme/app")),
        ("https://gitlab.com/acme/sub/app/-/pipelines/3", ("gitlab", "acme/sub/app")),
        ("https://buildkite.com/acme/ci/builds/5#job", ("buildkite", "acme/ci")),
    ],
)
def test_a_pasted_url_names_the_service_and_the_target(url, found):
    assert locate(url, None, None) == locate(found[0], url, None) == found


def test_a_clone_syncs_from_its_upstream(remote, github, cli, monkeypatch):
    remote("git@github.com:ann/app.git")
    remote("https://github.com/acme/app.git", "upstream")
    monkeypatch.setenv("GITHUB_API_URL", github.url)
    github.put(1, 0)
    assert "1 build and 1 job from acme/app on GitHub" in cli("sync", "--json").json["headline"]


def test_a_remote_on_one_service_is_no_target_on_another(remote):
    remote("git@github.com:acme/app.git")
    with pytest.raises(ExplorerError, match="sync buildkite ORG/PIPELINE"):
        locate("buildkite", None, "https://buildkite.example.com")


def test_a_remote_never_says_where_the_token_goes(remote, monkeypatch):
    with pytest.raises(ExplorerError, match="no git remote"):
        locate(None, None, None)
    remote("https://ann:hunter2@gitlab.example.com/acme/app")
    with pytest.raises(
        ExplorerError, match=r"add --api-url https://gitlab\.example\.com\.$"
    ) as told:
        locate(None, None, None)
    assert "hunter2" not in str(told.value)
    assert locate(None, None, "https://gitlab.example.com") == ("gitlab", "acme/app")
    monkeypatch.setenv("CI_API_V4_URL", "https://gitlab.example.com/api/v4")
    assert locate(None, None, None) == ("gitlab", "acme/app")
    assert Access(GITLAB, "acme/app", None).roots == ("https://gitlab.example.com/api/v4",)
