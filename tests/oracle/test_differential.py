"""A short run of benchmarks/differential.py."""


def test_verdicts_agree_with_torch(torch):
    from benchmarks.differential import WANTED_RECALL, score

    result = score(range(200))
    assert result.false_alarms == []
    assert result.recall >= WANTED_RECALL
    assert min(len(result.quiet), len(result.found)) >= 50
