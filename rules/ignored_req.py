"""GL202: a gradient is written without regard to its request."""

from __future__ import annotations

from collections.abc import Iterator

from gradlint.analysis.buffers import Kind, buffer_faults
from gradlint.analysis.subject import Subject
from gradlint.diagnostics import Diagnostic
from gradlint.rule import Rule

DOCUMENTATION = """
A gradient is written without regard to its request.

## What it finds

- Under "add" (MXNet's `kAddTo`, nnabla's `accum`, and always for Caffe's parameters): a gradient
  that is overwritten, zeroed or rescaled as a whole, or to which nothing is added although
  something would be written.
- Under "not wanted": a gradient that is written all the same, in frameworks where that changes
  another operator's sum.

Overwriting with a gradient that is always zero is a warning.

## Why it matters

Under "add" the buffer holds the gradient from the value's other consumers, or from earlier
batches. Losing it gives a gradient that is finite, plausible and wrong.

## Bad

```cpp
void HalveBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                   const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                   const std::vector<TBlob>& outputs) {
  Stream<cpu>* s = ctx.get_stream<cpu>();
  Tensor<cpu, 1, float> grad = outputs[0].FlatTo1D<cpu, float>(s);
  grad = inputs[0].FlatTo1D<cpu, float>(s) * 0.5f;
}
```

## Good

```cpp
void HalveBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                   const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                   const std::vector<TBlob>& outputs) {
  Stream<cpu>* s = ctx.get_stream<cpu>();
  Tensor<cpu, 1, float> grad = outputs[0].FlatTo1D<cpu, float>(s);
  Assign(grad, req[0], inputs[0].FlatTo1D<cpu, float>(s) * 0.5f);
}
```

## A real bug

MXNet's PReLU assigned both of its gradients, whatever was requested:
https://github.com/apache/mxnet/commit/95bd0fce3449d9285d419594652d9d67e6bb2c22
"""


def check(subject: Subject) -> Iterator[Diagnostic]:
    faults = subject.facts(buffer_faults)
    for fault in faults.of(Kind.OVERWRITES_SUM, Kind.SCALES_SUM):
        deed = "overwritten" if fault.kind is Kind.OVERWRITES_SUM else "rescaled as a whole"
        yield fault.diagnostic(
            f"{fault.subject} {fault.agree('is', 'are')} {deed} under {fault.detail}",
            "loses the gradient that the buffer already holds",
            fault.advice,
        )
    for fault in faults.of(Kind.ADDS_NOTHING):
        yield fault.diagnostic(
            f"nothing is added to {fault.subject} under {fault.detail}",
            "skipped when the request is to add",
            fault.advice,
        )
    for fault in faults.of(Kind.WRITES_UNWANTED):
        yield fault.diagnostic(
            f"{fault.subject} {fault.agree('is', 'are')} written under {fault.detail}",
            "runs although the gradient is not wanted",
            "write each gradient only if it is wanted",
        )


RULE = Rule("GL202", "ignored-req", DOCUMENTATION, check)
