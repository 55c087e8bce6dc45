"""Levels and directions, as the bits that a user sends."""
