"""One optax loop and one checkpoint format, for any method with weights."""
