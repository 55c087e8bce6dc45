"""Runs methods over chunks of draws, and scores their designs."""
