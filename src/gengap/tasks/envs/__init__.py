"""A task as an environment: for Gymnasium, single or vector, and for JAX."""
