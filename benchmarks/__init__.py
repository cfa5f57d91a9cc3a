"""Scripts that measure gradlint on real repositories. See README.md in this folder."""
