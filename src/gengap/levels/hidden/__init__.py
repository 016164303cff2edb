"""The best return of an agent that sees the state, the history of its episode, or only the latest observation."""
