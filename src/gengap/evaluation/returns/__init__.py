"""What an agent collects over whole episodes, and where the rest went."""
