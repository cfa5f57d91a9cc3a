"""Answers in gradlint's JSON by looking for words, so that no rule can sway these tests."""

import json
import sys
from pathlib import Path

paths = [name for name in sys.argv if name.endswith(".py") and name != sys.argv[0]]
lines = [
    ({"path": path, "line": number, "column": 1}, line)
    for path in paths or sorted(path.name for path in Path().glob("*.py"))
    for number, line in enumerate(Path(path).read_text().splitlines(), 1)
]
report = {
    "findings": [
        {**place, "rule": "GL102", "message": line} for place, line in lines if "empty" in line
    ],
    "skipped": [place for place, line in lines if "unreadable" in line],
    "internal_errors": [{**place, "reason": "boom"} for place, line in lines if "crash" in line],
    "functions": [],
    "summary": {"files": 1, "backward_functions": 2, "lowered": 1, "gradients": 4, "unknown": 1},
}
print(json.dumps(report))
sys.exit(2 if report["internal_errors"] else int(bool(report["findings"])))
