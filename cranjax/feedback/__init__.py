"""Multi-cell downlink beamforming from B bits of feedback per user."""
