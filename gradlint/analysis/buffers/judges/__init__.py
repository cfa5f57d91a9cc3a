"""Draw conclusions from the events of one run, a gradient at a time."""
