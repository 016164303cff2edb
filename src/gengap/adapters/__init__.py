"""Models of other libraries, in the form that `gengap.evaluate` takes. None of the libraries is required."""

import lazy_loader

# `__init__.pyi` lists the names. Each loads on first use, since `SB3Callback` imports Stable-Baselines3.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("SB3Callback")  # So that `import *` works without that library.
