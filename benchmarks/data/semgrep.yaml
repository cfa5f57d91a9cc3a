# What a pattern matcher can say about gradient buffers: the peer's work in the speed benchmark.
rules:
  - id: return-on-first-request
    pattern: if (req[0] == kNullOp) return;
    message: Later outputs may be left unwritten.
    languages: [cpp]
    severity: WARNING
  - id: rejected-request
    pattern: CHECK_EQ(req[$INDEX], kWriteTo)
    message: Other requests abort.
    languages: [cpp]
    severity: WARNING
  - id: atomic-add
    pattern: atomicAdd(...)
    message: The buffer may not be zeroed.
    languages: [cpp]
    severity: WARNING
