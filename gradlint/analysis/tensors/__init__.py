"""Faults in Python code that autograd differentiates.

An interpreter turns a function into a `Trace`: a graph of terms, with the reads, saves and writes
of their storage. The alias domain and the range domain then read the trace.
"""
