"""From raw inputs to answers."""
