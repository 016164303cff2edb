"""Getting an agent's answers, and what they amount to in each state."""
