"""What every package may use. It loads no framework."""
