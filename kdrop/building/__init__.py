"""From a checked recipe to a model, and the stages that train it."""
