from explorer.model.triage.verdicts import VERDICTS
from tests.questions.failures.histories import History, given, load

ODD = "<b>$x$ | *a* 'q'"


def test_the_demos_latest_pull_request_has_every_verdict(demo):
    said = demo.triage().to_dict()
    assert all(said["job_counts"][verdict] for verdict in VERDICTS)
    assert said["settle"]["cost_usd"] > 0


def test_the_demos_waste_is_what_its_description_plants(demo):
    rows = {(row["kind"], row["step"]) for row in demo.waste().to_dict()["rows"]}
    assert rows >= {
        ("setup", "LoRA"),
        ("soft_failing", "Tool Calling"),
        ("flaky", "Distributed (4 GPUs)"),
        ("timeout", "Quantization"),
    }
    assert {"canceled", "superseded", "retry"} <= {kind for kind, _ in rows}


def test_the_commands_print_the_promised_keys(ci, cli, tmp_path):
    load(ci, History().main(".r").run(3, "F", "fix"))
    [failure] = cli("triage", 3, "--json", "--png", tmp_path / "t.png").json["failures"]
    assert (failure["step"], failure["test"], failure["verdict"]) == ("Unit", None, "new")
    assert "Last good: build 2" in failure["evidence"]
    [row] = cli("waste", "--json", "--png", tmp_path / "w.png").json["rows"]
    assert row.keys() >= {"kind", "step", "machine_seconds", "cost_usd"}
    assert all((tmp_path / name).read_bytes()[1:4] == b"PNG" for name in ("t.png", "w.png"))


@given(History().main(".."))
def test_an_unknown_build_is_one_message(history, cli):
    ran = cli("triage", 9, "--store", history.ci._space.store.path, "--pipeline", history.pipeline)
    assert (ran.code, ran.out) == (2, "")
    assert "No build 9" in ran.err


@given(History().run(1, "F", ODD, step=ODD).test([1], ODD, step=ODD, message=ODD))
def test_users_text_stays_text_in_markdown(history):
    text = history.triage(1).markdown()
    assert r"\<b\>\$x\$ \| \*a\*" in text
    assert "<b>" not in text


def eighty_long_names():
    history = History()
    for number in range(80):
        step = f"Step {number} " + "long " * 20
        history.main(".FF", step=step).test([2, 3], "t" * 400, step=step, message="m " * 400)
    return history


@given(eighty_long_names())
def test_a_huge_failure_still_fits_in_a_comment(history):
    assert len(history.triage(3).markdown()) < 65_536


def test_the_page_opens_on_a_verdict_and_follows_a_link(app, demo, demo_store):
    assert "is new" in app("failures", demo_store).subheader[0].value
    assert "build 1002" in app("failures", demo_store, build="1002").subheader[0].value
    assert "bought nothing" in app("failures", demo_store, question="Waste").subheader[0].value


def test_the_page_works_on_an_empty_store_and_on_one_job(app, ci):
    assert "no builds" in app("failures").subheader[0].value
    load(ci, History().main("."))
    assert app("failures").subheader[0].value == "Nothing has failed in build 1."
    page = app("failures", flags=["--read-only"], question="Waste", days="7")
    assert page.subheader[0].value == "No waste was found in 1 build of default."
    assert not page.error
