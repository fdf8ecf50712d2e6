"""Run folders: training into one, resuming it, and using it afterwards."""
