"""How JAX runs in this process: its threads, its device and its cache of compiled programs."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import platformdirs

_version = cache(metadata.version)


def use_one_thread() -> None:
    """Hold JAX to one thread. It takes effect only before JAX's first operation in the process."""
    os.environ["PJRT_NPROC"] = "1"


def on_accelerator() -> bool:
    """Whether JAX computes on something other than the CPU."""
    import jax

    return jax.default_backend() != "cpu"


def device_name() -> str:
    """The kind of device that JAX computes on, such as "cpu"."""
    import jax

    return str(jax.devices()[0].device_kind)


def made_with() -> dict[str, str]:
    """The device, and the versions of the libraries that have a say in a run's numbers."""
    return {"device": device_name(), **{name: _version(name) for name in ("gengap", "numpy", "jax", "jaxlib", "optax")}}


@contextmanager
def compile_cache() -> Iterator[None]:
    """Inside this block, compiled programs are kept on disk. If the user has given JAX a cache, that one is used."""
    import jax

    folder = Path(os.environ.get("GENGAP_COMPILE_CACHE") or platformdirs.user_cache_path("gengap") / "compiled")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    ours = {"jax_compilation_cache_dir": str(folder), "jax_persistent_cache_min_compile_time_secs": 0}
    theirs = {name: jax.config.values[name] for name in ours}
    if theirs["jax_compilation_cache_dir"] is not None or not folder.is_dir():
        yield
        return
    _configure_cache(ours)
    try:
        yield
    finally:
        _configure_cache(theirs)


def _configure_cache(options: dict[str, Any]) -> None:
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    for name, value in options.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()  # JAX decides once whether it has a cache.


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit`, as our own programs are compiled."""
    import jax

    by_backend: dict[str, dict[str, int | bool]] = {
        # XLA uses at most 256-bit vectors unless told otherwise. A CPU without wider ones ignores this.
        "cpu": {"xla_cpu_prefer_vector_width": 512},
        # Autotuning would take minutes on one thread, to speed up a loop that runs for seconds.
        "gpu": {"xla_gpu_enable_triton_gemm": False, "xla_gpu_autotune_level": 0},
    }
    # Accelerators would otherwise multiply in fewer bits than float32 has.
    exact = jax.default_matmul_precision("float32")(function)
    return jax.jit(exact, compiler_options=by_backend.get(jax.default_backend(), {}), **options)
