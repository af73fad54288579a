"""The modes of tools/test."""
