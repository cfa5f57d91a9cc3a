"""The values, events and path conditions that the interpreter and the judges share."""
