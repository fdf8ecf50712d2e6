"""All that depends on Keras's private names, or on which backend it runs."""

# First, because this runs the hook in `kdrop`, which must find no module here half imported.
import keras  # noqa: F401
