"""How deep code may nest. Both limits are above anything seen in real projects."""

MAX_NESTING = 64  # scopes, statements, template arguments and conditionals
MAX_EXPRESSION_DEPTH = 256  # operators and chained calls

TOO_NESTED = f"nested deeper than the limit of {MAX_NESTING} levels"
TOO_DEEP = f"an expression is deeper than the limit of {MAX_EXPRESSION_DEPTH} operators"
