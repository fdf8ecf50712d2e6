from typing import Any

Tensor = Any  # Of whichever backend Keras runs on.
