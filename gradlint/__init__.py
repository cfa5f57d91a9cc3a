"""A static analyser for the backward code of deep-learning operators."""
