"""What a study has found: its result folder, and everything that is read from one."""
