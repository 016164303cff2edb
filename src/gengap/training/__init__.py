"""The trainer, and the interface for giving it an agent, a loss, a network or a transform of your own."""

import lazy_loader

# `__init__.pyi` lists the names. Each loads on first use, so that planning a study does not start JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
