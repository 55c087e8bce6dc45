"""What both systems share: the method interface, the driver, MLPs and the device mesh."""
