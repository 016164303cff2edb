"""gengap tells you where an RL agent fails to generalize: on new observations, new states or untaken actions."""

import lazy_loader

from gengap import registration

# `__init__.pyi` lists the names. Each loads on first use, so that `import gengap` never pays for JAX or Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

registration.register()
