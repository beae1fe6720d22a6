"""What the models share: downloads, graph building, the runtime and the scheduler."""
