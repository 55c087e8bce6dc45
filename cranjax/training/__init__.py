"""One optax loop and one checkpoint format, for both systems.

Each system has a module here, named after it, with two functions:
`make_task(method, scenario, settings, file, start)` and `build_model(config, rngs)`.
"""
