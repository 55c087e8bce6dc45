"""Fronthaul compression for C-RAN: clusters, beamformers, rates, quantisers and methods."""
