"""What both systems share: options, methods, the counting driver and the device mesh."""
