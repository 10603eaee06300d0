"""Running a robot many times, to learn from: one runner, and the commands' ways of using it."""
