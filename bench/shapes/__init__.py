"""The parts of the case `shapes`."""
