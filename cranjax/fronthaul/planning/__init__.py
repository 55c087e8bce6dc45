"""The search behind `cranjax plan`."""
