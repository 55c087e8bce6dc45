"""The fast forms of `equations`, for one draw at unit transmit and noise power."""
