"""Models that run without kdrop."""
