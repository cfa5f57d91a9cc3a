"""GL201: backward aborts on a request that the runtime can make."""

from __future__ import annotations

from collections.abc import Iterator

from gradlint.analysis.buffers import Kind, buffer_faults
from gradlint.analysis.subject import Subject
from gradlint.diagnostics import Diagnostic
from gradlint.rule import Rule

DOCUMENTATION = """
Backward aborts on a request that the runtime can make.

## What it finds

A check or an abort that depends on nothing but the requests, and that stops one of them: adding to
a gradient, skipping one of several, or a mix of wanted and unwanted gradients. In Paddle it
also reports a kernel that needs one of its outputs, where shape inference insists on that output.

It is silent on "not wanted" for an operator with one output, which the runtime never asks for, and
in frameworks where refusing the gradient of a label or an index is the convention. An abort in one
branch of a function that forward operators share has low confidence: backward may never get there.

## Why it matters

The user does not choose the requests. MXNet asks to add whenever a value has many consumers, and
skips a gradient whenever an input is frozen. The operator then fails in one model and works in
another.

## Bad

```cpp
void HalveBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                   const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                   const std::vector<TBlob>& outputs) {
  CHECK_NE(req[0], kAddTo);
  Stream<cpu>* s = ctx.get_stream<cpu>();
  Assign(outputs[0].FlatTo1D<cpu, float>(s), req[0], inputs[0].FlatTo1D<cpu, float>(s) * 0.5f);
}
```

## Good

```cpp
void HalveBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                   const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                   const std::vector<TBlob>& outputs) {
  Stream<cpu>* s = ctx.get_stream<cpu>();
  Assign(outputs[0].FlatTo1D<cpu, float>(s), req[0], inputs[0].FlatTo1D<cpu, float>(s) * 0.5f);
}
```

## A real bug

MXNet's `take` aborted whenever its indices needed a gradient:
https://github.com/apache/mxnet/pull/11983
"""


def check(subject: Subject) -> Iterator[Diagnostic]:
    faults = subject.facts(buffer_faults)
    for fault in faults.of(Kind.REJECTS_REQUEST):
        yield fault.diagnostic(
            f"aborts when the request for {fault.subject} is {fault.detail}",
            "the runtime can make this request",
            "handle the request instead of rejecting it",
        )
    for fault in faults.of(Kind.REQUIRES_OUTPUT):
        yield fault.diagnostic(
            f"the operator cannot run without {fault.subject}",
            "used without a test, and shape inference aborts if it is not requested",
            "skip a gradient that is not requested, here and in shape inference",
        )
    for fault in faults.of(Kind.REJECTS_MIX):
        yield fault.diagnostic(
            f"aborts on some combinations of the requests for {fault.subject}",
            "each gradient can be requested alone",
            "handle each gradient by its own request",
        )


RULE = Rule("GL201", "rejected-req", DOCUMENTATION, check)
