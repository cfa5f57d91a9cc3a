import pytest

from benchmarks import audit, consistency, ecosystem
from benchmarks.records import BenchmarkError, read_records, write_records

PIN = {"repo": "a/b", "rev": "0123456789"}


def finding(line=1, message="old words", **fields):
    return {
        "path": "op.py",
        "line": line,
        "column": 1,
        "rule": "GL101",
        "message": message,
    } | fields


@pytest.fixture
def pinned(upstream, tmp_path):
    """Commit a file and pin that commit; give the options that select it."""

    def pin(text):
        revision = upstream.commit({"op.py": text})
        write_records(tmp_path / "pins.jsonl", [{"repo": upstream.repo, "rev": revision}])
        return "--clones", upstream.host, "--corpus", tmp_path / "pins.jsonl"

    return pin


def test_a_key_survives_rewording_and_tells_twins_apart():
    recorded = ecosystem.keyed(PIN, [finding(), finding(), finding(2)])
    current = ecosystem.keyed(PIN, [finding(message="new words"), finding(2), finding(3)])
    assert ecosystem.changes(recorded, current) == [
        "- a/b@01234567:op.py:1:1:GL101#2 old words",
        "+ a/b@01234567:op.py:3:1:GL101 old words",
    ]


def test_record_then_judge(pinned, script, stand_in, tmp_path):
    options, record = pinned("\nzeros\nempty\n"), tmp_path / "pins.findings.jsonl"
    other = finding(key="other", repo="not/selected")
    write_records(record, [other])

    status, output = script(ecosystem, *options, "--gradlint", stand_in)
    assert status == 1 and "1 appeared, 0 vanished" in output
    assert output.splitlines()[1].split()[-3:] == ["50.0%", "4", "75.0%"]
    assert read_records(record) == [other]
    assert script(ecosystem, *options, "--gradlint", stand_in, "--record")[0] == 0
    assert script(ecosystem, *options, "--gradlint", stand_in)[0] == 0
    kept, added = read_records(record)
    assert kept == other

    status, output = script(audit, *options)
    assert status == 1 and ">     3 empty" in output
    verdict = {"key": added["key"], "verdict": "true", "reason": "It is added to."}
    write_records(tmp_path / "pins.verdicts.jsonl", [verdict])
    status, output = script(audit, *options)
    assert status == 0 and output.split()[-1] == "100.0%"


def test_an_internal_error_fails_the_run_and_is_not_recorded(pinned, script, stand_in, tmp_path):
    status, output = script(ecosystem, *pinned("empty\ncrash"), "--gradlint", stand_in, "--record")
    assert status == 1 and "op.py:2: boom" in output
    assert read_records(tmp_path / "pins.findings.jsonl") == []


def test_the_draw_is_seeded_and_outlasts_other_findings():
    findings = [{"key": str(number)} for number in range(100)]
    drawn = audit.draw(findings, 10, seed=1)
    assert len(drawn) == 10 and drawn != audit.draw(findings, 10, seed=2)
    fewer = [each for each in reversed(findings) if each != drawn[0]]
    assert audit.draw(fewer, 10, seed=1)[:9] == drawn[1:]


def test_precision_counts_unsure_as_false_and_weighs_rules_by_their_findings():
    common = [finding(key=f"c{number}") for number in range(9)]
    rare = [finding(key="r", rule="GL401")]
    verdicts = {"c0": "true", "c1": "unsure", "c8": "true", "r": "true"}
    table = audit.precision_table(common + rare, common[:3] + rare, verdicts)
    assert [" ".join(line.split()) for line in table[1:]] == [
        "GL101 9 3 1 0 1 1 50.0%",
        "GL401 1 1 1 0 0 0 100.0%",
        "all 10 4 2 0 1 1 55.0%",
    ]


def test_a_verdict_needs_a_reason(tmp_path):
    write_records(tmp_path / "verdicts.jsonl", [{"key": "k", "verdict": "true"}])
    with pytest.raises(BenchmarkError, match="a reason"):
        audit.read_verdicts(tmp_path / "verdicts.jsonl")


def test_a_file_named_alone_owes_the_findings_that_have_a_note_in_it():
    spanning = finding(notes=[{"path": "kernel.cu"}, {"path": "op.py"}])
    assert consistency.by_file([spanning]) == {"kernel.cu": [spanning], "op.py": [spanning]}
    assert consistency.lacking([spanning], [finding(2)]) == ["op.py:1:1 GL101 old words"]


def test_a_consistent_linter_passes(pinned, script, stand_in):
    status, output = script(consistency, *pinned("empty"), "--gradlint", stand_in)
    assert status == 0 and "Complete when named alone: 1 of 1" in output
