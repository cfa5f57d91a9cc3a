"""The analyses. They establish facts; the rules put them into words."""
