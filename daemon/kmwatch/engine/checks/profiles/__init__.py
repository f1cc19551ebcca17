"""Checks on profiles."""
