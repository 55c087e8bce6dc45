"""The learned schemes. Each is an NNX module with a `report` and a `precode`, as `Scheme` has."""
