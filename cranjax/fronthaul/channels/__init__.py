"""Layouts, fading and estimation."""
