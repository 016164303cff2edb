"""How JAX runs in this process: its threads, its device and its cache of compiled programs."""

import os
from functools import cache
from importlib import metadata
from pathlib import Path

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


@cache
def cache_compiled_programs() -> None:
    """Keep compiled programs on disk, so that the next process skips compiling. A cache the user set up stays as is."""
    import jax
    import pooch
    from jax.experimental.compilation_cache import compilation_cache

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = Path(os.environ.get("GENGAP_COMPILE_CACHE") or Path(pooch.os_cache("gengap")) / "compiled")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # A read-only home costs compile time and nothing else.
    compilation_cache.set_cache_dir(str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    compilation_cache.reset_cache()  # JAX decides once whether it has a cache, and may have decided already.


def compiler_options() -> dict[str, int | bool]:
    """Options for our own programs."""
    import jax

    return {
        # XLA stops at 256-bit vectors unless told; narrower CPUs ignore the wish.
        "cpu": {"xla_cpu_prefer_vector_width": 512},
        # Trying out kernels for each product takes a one-thread worker minutes, for a loop that runs for seconds.
        "gpu": {"xla_gpu_enable_triton_gemm": False, "xla_gpu_autotune_level": 0},
    }.get(jax.default_backend(), {})
