"""Where an MDP comes from: a built-in name, a generator, a file or an environment's own table."""
