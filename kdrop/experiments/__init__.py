"""The paper's experiment on any data: variants of a recipe, trained over seeds."""
