"""Inputs of odd shapes, and each feature, at a usual size and at ten times it."""
