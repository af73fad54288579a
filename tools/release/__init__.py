"""Builds what a release offers: wheels, their package indexes, and archives for C++."""
