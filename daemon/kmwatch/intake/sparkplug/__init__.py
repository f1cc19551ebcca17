"""Sparkplug B 3.0. An edge node, and each of its devices, is a station, whose metrics a birth certificate describes."""
