"""Studies: many runs from one TOML file, stored so that nothing is lost, and read back as tables."""

import lazy_loader

# `__init__.pyi` lists the names. Each loads on first use, so that a worker does without pandas and Arrow (80 MB).
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
