import sys
from pathlib import Path

# The property tests share the fuzzer's damage, and benchmarks/ is not installed.
sys.path.append(str(Path(__file__).parents[2]))
