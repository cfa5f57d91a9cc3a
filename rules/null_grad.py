"""GL104: an optional gradient is used without a check."""

from __future__ import annotations

from collections.abc import Iterator

from gradlint.analysis.buffers import Kind, buffer_faults
from gradlint.analysis.subject import Subject
from gradlint.diagnostics import Diagnostic
from gradlint.rule import Rule

DOCUMENTATION = """
An optional gradient is used without a check.

## What it finds

A gradient that is null or `None` on some path, and is allocated, read or written on it.

- Paddle passes null for each gradient that is not needed. A kernel with one output is not run
  then, so it needs no check; with two or more, each can be null alone.
- In PyTorch, a tensor that is allocated only under `output_mask`, `needs_input_grad` or a like
  condition, and is used regardless.

## Why it matters

The operator works while every input is trained. It crashes when a user freezes a layer or feeds it
data that needs no gradient.

## Bad

```cpp
namespace phi {
template <typename T, typename Context>
void BlendGradKernel(const Context& dev_ctx, const DenseTensor& out_grad,
                     DenseTensor* x_grad, DenseTensor* y_grad) {
  if (x_grad) ScaleKernel<T>(dev_ctx, out_grad, 0.25, 0, false, x_grad);
  ScaleKernel<T>(dev_ctx, out_grad, 0.75, 0, false, y_grad);
}
}  // namespace phi
```

## Good

```cpp
namespace phi {
template <typename T, typename Context>
void BlendGradKernel(const Context& dev_ctx, const DenseTensor& out_grad,
                     DenseTensor* x_grad, DenseTensor* y_grad) {
  if (x_grad) ScaleKernel<T>(dev_ctx, out_grad, 0.25, 0, false, x_grad);
  if (y_grad) ScaleKernel<T>(dev_ctx, out_grad, 0.75, 0, false, y_grad);
}
}  // namespace phi
```

## A real bug

Paddle's `atan2` allocated both of its gradients without testing either:
https://github.com/PaddlePaddle/Paddle/commit/1bf2ab48587395143deea0d7b8bd0c3923a2ccb2
"""


def check(subject: Subject) -> Iterator[Diagnostic]:
    for fault in subject.facts(buffer_faults).of(Kind.NULL_USE):
        yield fault.diagnostic(
            f"{fault.subject} {fault.agree('is', 'are')} used although {fault.agree('it', 'each')} "
            "can be null",
            "null when the gradient is not needed",
            f"test {fault.subject} first, and skip the work for a gradient that is not needed",
        )


RULE = Rule("GL104", "null-grad", DOCUMENTATION, check)
