"""Runs a model on this machine, with llama.cpp."""
