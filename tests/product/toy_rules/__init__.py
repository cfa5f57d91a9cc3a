"""Rules that depend on no analysis, so that these tests change only with the product."""
