"""The compiled training loops, with their replay and their simulator. They know agents by `Agent` alone."""
